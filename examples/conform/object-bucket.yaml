form: https://edge.forms.takoform.com/forms/ObjectBucket/0.2.0/
spec: {}
invalid: {cors: []}
