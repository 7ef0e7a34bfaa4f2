"""From a command line to stored runs. The only package that knows Hydra."""
