- id: claim-audit
  name: claim-audit gate
  description: Fail on findings that the staged change introduces.
  entry: claim-audit gate --staged
  language: python
  pass_filenames: false
  # pre-commit lists no deleted files, and a commit that only deletes evidence must be seen too.
  always_run: true
  # Otherwise pre-commit hides the warnings of a run that passes.
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
