- id: gscheck-validate
  name: gscheck validate
  description: Check the form and the meaning of ONNX fixtures.
  entry: gscheck validate
  language: python
  files: (^|[./])test\.json$
