form: https://edge.forms.takoform.com/forms/EdgeKVNamespace/0.2.0/
spec: {}
invalid: {consistency: strong}
