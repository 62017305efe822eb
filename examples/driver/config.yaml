# takod --config examples/driver/config.yaml
drivers:
  # The files go to data/text-files, under takod's working folder.
  - command: [./text_file.py, data/text-files]
    timeoutSeconds: 30
observation: {intervalSeconds: 5}
