hydra:
  run:
    # To the microsecond, so that commands started together do not share a folder.
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  job_logging:
    formatters:
      simple:
        format: "%(message)s"
  callbacks:
    neuroevo:
      _target_: neuroevo.cli.hydra_command.Hooks
