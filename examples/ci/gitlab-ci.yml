# On a merge request, a job with no key posts what changed, and another posts the plan for stage. On
# the default branch each environment saves a plan, and a person who has read that starts the apply.
#
# Give each environment a values file of its own. Then define the CI/CD variables SOPS_AGE_KEY
# (masked) and KUBECONFIG (a file) once for each, with that environment as their scope and never
# with `*`. Protect those of prod, or any branch could ask for them.
#
# REPORT_TOKEN (masked) is a project access token with the `api` scope. SADOPT_IMAGE is built from
# sadopt's Dockerfile, with Terraform, OpenTofu or Terragrunt added. Commit each unit's
# .terraform.lock.hcl.
#
# A plan and the backups are encrypted for the readers of their environment's values.

stages: [review, apply]

default:
  image: $SADOPT_IMAGE

variables:
  # The history of the values file shows which side of a difference changed.
  GIT_DEPTH: "0"

.report:
  stage: review
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  after_script:
    - |
      for report in changes.md check.md plan.md diff.md; do
        [ -s "$report" ] || continue
        printf 'PRIVATE-TOKEN: %s' "$REPORT_TOKEN" |
          curl --fail --silent --show-error --output /dev/null --header @- --data-urlencode "body@$report" \
            "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      done

.plan:
  stage: review
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment: { name: $SADOPT_ENV, action: prepare }
  resource_group: secrets-$SADOPT_ENV
  script:
    - sadopt check
    - sadopt plan --out secrets.plan
  artifacts:
    paths: [secrets.plan]
    expire_in: 1 week

.apply:
  stage: apply
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  environment: { name: $SADOPT_ENV }
  resource_group: secrets-$SADOPT_ENV
  script:
    - sadopt apply --plan secrets.plan --yes
  # A backup may be the only copy of a value that the apply overwrote, also when the job fails.
  artifacts:
    when: always
    paths: ["**/.sadopt/backups/*.yaml"]
    expire_in: never

# It names no environment, so it gets no key and no cluster.
secrets:review:
  extends: .report
  script:
    # A difference is for the report. Only a failure to compare stops the job.
    - sadopt diff --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" -o markdown > changes.md || [ $? -eq 1 ]
    - sadopt check -o markdown > check.md

stage:preview:
  extends: .report
  variables: { SADOPT_ENV: stage }
  environment: { name: $SADOPT_ENV, action: prepare }
  resource_group: secrets-$SADOPT_ENV
  script:
    - sadopt diff -o markdown > diff.md || [ $? -eq 1 ]
    - sadopt plan -o markdown > plan.md

stage:plan:
  extends: .plan
  variables: { SADOPT_ENV: stage }

stage:apply:
  extends: .apply
  variables: { SADOPT_ENV: stage }
  needs: ["stage:plan"]

prod:plan:
  extends: .plan
  variables: { SADOPT_ENV: prod }

prod:apply:
  extends: .apply
  variables: { SADOPT_ENV: prod }
  needs: ["prod:plan"]
