# Checks every condition, and then runs the jobs in worker processes. `basic` runs them in this one.
_target_: hydra_plugins.tachisto_launcher.WorkerLauncher
