# Copy to .github/workflows/performance.yml. See docs/gate.md.
name: Performance

on: pull_request

permissions:
  contents: read

concurrency:
  group: performance-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      # This checks out the pull request merged into its target, so HEAD^1 is the target's tip.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2

      - name: Time the change against its target
        run: |
          status=0
          ./flopwise gate --against HEAD^1 --budget 600 --markdown gate.md --junit gate.xml || status=$?
          if [ "$status" = 3 ]; then
            echo "::warning::The runner was too noisy for a verdict on some cases"
            status=0
          fi
          exit "$status"

      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        run: cat gate.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: performance-gate
          path: |
            gate.md
            gate.xml
