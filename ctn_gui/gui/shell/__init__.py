"""The window's frame: menus, docks, pages and status."""
