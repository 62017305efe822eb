# With `takod --example-forms`:
#   SIGNING_KEY=$(openssl rand -hex 32) tako apply -f examples/manifests/greeting.yaml
form: https://forms.publisher.example/key-value-entry/1.0.0
name: entry
spec:
  key: greeting
  value: welcome
---
form: https://forms.publisher.example/rendered-greeting/1.0.0
name: greeting
spec:
  source: {resourceName: entry}
  prefix: "Hello "
  signed: true
privateInputs:
  signingKey: {env: SIGNING_KEY}
