"""What the trainings of all the networks share: photographs, a camera, and an optimiser."""
