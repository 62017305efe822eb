form: https://forms.publisher.example/rendered-greeting/1.0.0
needs:
  - name: entry
    form: https://forms.publisher.example/key-value-entry/1.0.0
    spec: {key: "conform-${unique}", value: welcome}
    blocked: true
spec: {source: {resourceName: entry}, prefix: "Hello "}
update: {source: {resourceName: entry}, prefix: "Goodbye "}
invalid: {source: {resourceName: entry}, prefix: 1}
---
# Signed, for Hosts that take private inputs.
form: https://forms.publisher.example/rendered-greeting/1.0.0
needs:
  - name: entry
    form: https://forms.publisher.example/key-value-entry/1.0.0
    spec: {key: "conform-${unique}", value: welcome}
    blocked: true
privateInputs: {signingKey: "key-${unique}"}
spec: {source: {resourceName: entry}, prefix: "Hello ", signed: true}
update: {source: {resourceName: entry}, prefix: "Goodbye ", signed: true}
invalid: {source: {resourceName: entry}, prefix: 1, signed: true}
