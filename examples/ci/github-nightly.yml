# Copy to .github/workflows/history.yml, and set the two commands. See docs/ci.md.
name: Performance history

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: write

concurrency: performance-history

env:
  FLOPWISE: git+https://github.com/OWNER/flopwise@COMMIT # Your copy of flopwise's repository.
  BUILD: cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build
  BENCH: build/benchmarks
  BRANCH: performance-history

jobs:
  history:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install
        run: |
          sudo apt-get update && sudo apt-get install -y libbenchmark-dev
          python3 -m venv "$RUNNER_TEMP/flopwise"
          "$RUNNER_TEMP/flopwise/bin/pip" install "$FLOPWISE" -C wheel.cmake=false
      - name: Add tonight's run, and draw the page
        run: |
          site=$RUNNER_TEMP/site
          if git rev-parse --verify --quiet "origin/$BRANCH"; then
            git worktree add --detach "$site" "origin/$BRANCH"
          else
            git worktree add --detach "$site"
            git -C "$site" switch --orphan "$BRANCH"
          fi
          mkdir -p "$site/runs"
          sh -c "$BUILD"
          $BENCH --benchmark_repetitions=5 --benchmark_context=commit="$GITHUB_SHA" \
            --benchmark_out="$RUNNER_TEMP/run.json"
          jq 'del(.context.host_name, .context.executable)' "$RUNNER_TEMP/run.json" \
            > "$site/runs/$GITHUB_RUN_ID.json"
          "$RUNNER_TEMP/flopwise/bin/flopwise" history "$site/runs" -o "$site" >> "$GITHUB_STEP_SUMMARY"
          git -C "$site" add --all
          git -C "$site" -c user.name=CI -c user.email=ci@localhost commit -m "Add a run of $GITHUB_SHA"
          git -C "$site" push origin "HEAD:refs/heads/$BRANCH"
