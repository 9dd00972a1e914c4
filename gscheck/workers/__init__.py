"""Run requests on a backend, in a worker process or in this one. `executor` is the place to start."""
