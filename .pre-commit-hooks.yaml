- id: acl-gen
  name: generated kernels are up to date
  description: Fails when the committed output of acl-gen emit differs from what it would write now.
  language: python
  entry: acl-gen emit --check
  args: [acl-gen.toml, -o, generated]
  pass_filenames: false
  always_run: true
