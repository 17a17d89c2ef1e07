# Checks every merge request and posts the report on it. On the default branch it saves a plan, and
# a person who has read that starts the apply.
#
# CI/CD variables: SOPS_AGE_KEY (masked), KUBECONFIG (a file), and REPORT_TOKEN (masked; a project
# access token with the `api` scope). SADOPT_IMAGE is built from sadopt's Dockerfile, with
# Terraform, OpenTofu or Terragrunt added. Commit the unit's .terraform.lock.hcl.
#
# The plan and the backups are encrypted for the readers of the values file.

stages: [review, apply]

.secrets:
  image: $SADOPT_IMAGE
  variables:
    SADOPT_ENV: stage
    # The history of the values file shows which side of a difference changed.
    GIT_DEPTH: "0"
  resource_group: secrets-stage

secrets:review:
  extends: .secrets
  stage: review
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - sadopt check -o markdown > check.md
    # A difference is for the report. Only a failure to compare stops the job.
    - sadopt diff -o markdown > diff.md || [ $? -eq 1 ]
    - sadopt plan -o markdown > plan.md
  after_script:
    - |
      for report in plan.md diff.md check.md; do
        [ -s "$report" ] || continue
        printf 'PRIVATE-TOKEN: %s' "$REPORT_TOKEN" |
          curl --fail --silent --show-error --output /dev/null --header @- --data-urlencode "body@$report" \
            "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      done

secrets:plan:
  extends: .secrets
  stage: review
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - sadopt check
    - sadopt plan --out stage.plan
  artifacts:
    paths: [stage.plan]
    expire_in: 1 week

secrets:apply:
  extends: .secrets
  stage: apply
  needs: ["secrets:plan"]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  environment: stage
  script:
    - sadopt apply --plan stage.plan --yes
  # A backup may be the only copy of a value that the apply overwrote, also when the job fails.
  artifacts:
    when: always
    paths: [.sadopt/backups/]
    expire_in: never
