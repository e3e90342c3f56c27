name: flopwise performance gate
description: Times a pull request against its target, and keeps one comment up to date.

inputs:
  build:
    description: The command that builds your project. It may stand in the config file instead.
    default: ""
  bench:
    description: The command that starts its Google Benchmark program.
    default: ""
  config:
    description: A file of commands and thresholds, as `flopwise gate --config` takes it.
    default: ""
  against:
    description: The commit to compare with. By default, the tip of the pull request's target.
    default: ${{ github.event.pull_request.base.sha }}
  budget:
    description: The seconds for measuring.
    default: "300"
  bisect:
    description: Whether to find the first slower commit. That needs the whole history.
    default: "false"
  inconclusive:
    description: What to do if the runner is too noisy to tell, `fail` or `warn`.
    default: fail
  token:
    description: For the comment. With a read-only token, the verdict is in the job's summary alone.
    default: ${{ github.token }}

outputs:
  status:
    description: The gate's exit status.
    value: ${{ steps.gate.outputs.status }}

runs:
  using: composite
  steps:
    - name: Install flopwise
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/flopwise"
        "$RUNNER_TEMP/flopwise/bin/pip" install --quiet "$GITHUB_ACTION_PATH" -C wheel.cmake=false

    # Inputs reach the scripts as variables, so that they stay text. This step runs the pull
    # request's code, and so has no token.
    - name: Time the change
      id: gate
      shell: bash
      env:
        BUILD: ${{ inputs.build }}
        BENCH: ${{ inputs.bench }}
        CONFIG: ${{ inputs.config }}
        AGAINST: ${{ inputs.against }}
        BUDGET: ${{ inputs.budget }}
        BISECT: ${{ inputs.bisect }}
      run: |
        options=("--against=${AGAINST:?outside a pull request, set the input against}" "--budget=$BUDGET")
        if ! git cat-file -e --end-of-options "$AGAINST^{commit}" 2>/dev/null; then
          git fetch --quiet --no-tags --depth=1 --end-of-options origin "$AGAINST"
          options[0]=--against=$(git rev-parse FETCH_HEAD)
        fi
        [ -z "$BUILD" ] || options+=("--build=$BUILD")
        [ -z "$BENCH" ] || options+=("--bench=$BENCH")
        [ -z "$CONFIG" ] || options+=("--config=$CONFIG")
        [ "$BISECT" != true ] || options+=(--bisect)
        status=0
        "$RUNNER_TEMP/flopwise/bin/flopwise" gate "${options[@]}" --markdown "$RUNNER_TEMP/gate.md" || status=$?
        cat "$RUNNER_TEMP/gate.md" >> "$GITHUB_STEP_SUMMARY" || true
        echo "status=$status" >> "$GITHUB_OUTPUT"

    - name: Comment
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        KEY: ${{ github.workflow }} ${{ github.job }} ${{ inputs.config }} ${{ inputs.build }} ${{ inputs.bench }}
      run: |
        "$RUNNER_TEMP/flopwise/bin/flopwise" comment "$RUNNER_TEMP/gate.md" "--key=$KEY" ||
          echo "::warning::The verdict could not be posted. It is in the job's summary."

    - name: Verdict
      shell: bash
      env:
        STATUS: ${{ steps.gate.outputs.status }}
        INCONCLUSIVE: ${{ inputs.inconclusive }}
      run: |
        if [ "$STATUS" = 3 ] && [ "$INCONCLUSIVE" = warn ]; then
          echo "::warning::The runner was too noisy for a verdict on some cases"
          exit 0
        fi
        exit "$STATUS"
