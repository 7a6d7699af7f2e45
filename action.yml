name: claim-audit gate
description: Fail a change that makes a write-up disagree with its stored evidence.
branding: {icon: check-square, color: blue}

inputs:
  since:
    description: >-
      The branch or commit that the change starts from. By default the base of a pull request or merge queue, the
      commit before a push to the default branch, and otherwise the default branch.
    default: ""
  strict:
    description: Fail on new warnings too.
    default: "false"
  accept-suppressions:
    description: Let the suppressions that the change adds count.
    default: "false"
  sarif:
    description: Also write the findings to this file, for github/codeql-action/upload-sarif.
    default: ""
  working-directory:
    description: Where the repository was checked out, with its whole history.
    default: "."

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.15"
        update-environment: false

    - name: Install claim-audit
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/claim-audit"
        "$RUNNER_TEMP/claim-audit/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SINCE: >-
          ${{ inputs.since
          || (github.base_ref && format('origin/{0}', github.base_ref))
          || github.event.merge_group.base_sha
          || (github.ref_name == github.event.repository.default_branch && !github.event.created && github.event.before)
          || format('origin/{0}', github.event.repository.default_branch) }}
        STRICT: ${{ inputs.strict }}
        ACCEPT_SUPPRESSIONS: ${{ inputs.accept-suppressions }}
        SARIF: ${{ inputs.sarif }}
      run: |
        options=("--since=$SINCE" --format=github "--also=markdown=$GITHUB_STEP_SUMMARY")
        if [ "$STRICT" = true ]; then options+=(--strict); fi
        if [ "$ACCEPT_SUPPRESSIONS" = true ]; then options+=(--accept-suppressions); fi
        if [ -n "$SARIF" ]; then options+=("--also=sarif=$SARIF"); fi
        "$RUNNER_TEMP/claim-audit/bin/claim-audit" gate "${options[@]}"
