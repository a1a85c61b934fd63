"""A job as a list of steps, each a function of its inputs."""
