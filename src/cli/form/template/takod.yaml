# takod --config takod.yaml
drivers:
  - command: [./driver.py]
