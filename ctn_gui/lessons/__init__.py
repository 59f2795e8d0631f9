"""This package reads lesson files, and checks their claims against real runs. It imports no Qt.

A *figure* here is a measured number that a lesson quotes, such as `ring.psnr`.
"""
