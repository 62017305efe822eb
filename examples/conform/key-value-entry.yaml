# Built into `tako conform`, like every fixture in this folder.
form: https://forms.publisher.example/key-value-entry/1.0.0
spec: {key: "conform-${unique}", value: welcome}
update: {key: "conform-${unique}", value: welcome back}
invalid: {key: "conform-${unique}", value: 1}
