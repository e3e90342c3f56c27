# Copy into .gitlab-ci.yml. See docs/gate.md.
performance:
  image: ubuntu:24.04
  timeout: 30 minutes
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  before_script:
    # ./flopwise installs the rest.
    - apt-get update && apt-get install -y --no-install-recommends git ca-certificates
  script:
    # A merged-results pipeline runs on top of the target's tip, and any other on the merge base.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - ./flopwise gate --against "$base" --budget 600 --markdown gate.md --junit gate.xml
  allow_failure:
    exit_codes: 3 # Too noisy for a verdict: a warning, and no failure.
  artifacts:
    when: always
    paths:
      - gate.md
    reports:
      junit: gate.xml
