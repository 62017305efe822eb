# A list of documents is one YAML document, so its anchors reach all of them.
- &entry
  form: https://forms.publisher.example/key-value-entry/1.0.0
  name: norway
  spec: {key: no, value: Norge}
- <<: *entry
  name: japan
  spec: {key: jp, value: 日本}
- <<: *entry
  name: notice
  spec:
    key: notice
    value: |
      Two countries so far.
      More are on the way.
