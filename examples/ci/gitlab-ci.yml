# Copy into .gitlab-ci.yml, and set the variables. See docs/ci.md.
.flopwise:
  image: ubuntu:24.04
  variables:
    FLOPWISE: git+https://gitlab.com/OWNER/flopwise@COMMIT # Your copy of flopwise's repository.
    BUILD: cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build
    BENCH: build/benchmarks
    GIT_DEPTH: "0"
  before_script:
    - apt-get update && apt-get install -y git jq python3-venv g++ cmake make libbenchmark-dev
    - python3 -m venv /opt/flopwise && export PATH="/opt/flopwise/bin:$PATH"
    - pip install "$FLOPWISE" -C wheel.cmake=false

performance:
  extends: .flopwise
  timeout: 30 minutes
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # A merged-results pipeline runs on top of the target's tip, and any other on the merge base.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - status=0
    - >
      env -u GITLAB_TOKEN flopwise gate --against "$base" --build "$BUILD" --bench "$BENCH"
      --markdown gate.md --junit gate.xml || status=$?
    - flopwise comment gate.md || true
    - exit "$status"
  artifacts:
    when: always
    paths:
      - gate.md
    reports:
      junit: gate.xml

# For a pipeline schedule. HISTORY_TOKEN is a protected variable with a token that may push.
pages:
  extends: .flopwise
  resource_group: performance-history
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - |
      if git ls-remote --exit-code origin performance-history; then
        git fetch origin performance-history
        git worktree add --detach site FETCH_HEAD
      else
        git worktree add --detach site
        git -C site switch --orphan "history-$CI_PIPELINE_ID"
      fi
    - mkdir -p site/runs
    - sh -c "$BUILD"
    - >
      $BENCH --benchmark_repetitions=5 --benchmark_context=commit="$CI_COMMIT_SHA"
      --benchmark_out=run.json
    - jq 'del(.context.host_name, .context.executable)' run.json > "site/runs/$CI_PIPELINE_ID.json"
    - flopwise history site/runs -o public
    - git -C site add --all
    - git -C site -c user.name=CI -c user.email=ci@localhost commit -m "Add a run of $CI_COMMIT_SHA"
    - >
      git -C site -c credential.helper='!f() { echo username=oauth2; echo "password=$HISTORY_TOKEN"; }; f'
      push -o ci.skip "$CI_PROJECT_URL.git" HEAD:refs/heads/performance-history
  artifacts:
    paths:
      - public
