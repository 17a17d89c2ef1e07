# Checks every merge request, posts the report on it, and leaves the apply to a person.
#
# CI/CD variables: SOPS_AGE_KEY (masked), KUBECONFIG (a file), and REPORT_TOKEN (masked; a project
# access token with the `api` scope). SADOPT_IMAGE is built from sadopt's Dockerfile, with
# Terraform added. For Terragrunt, set TF to `terragrunt --working-dir=live/stage/secrets`.
#
# A saved plan holds every value in clear, so it never becomes an artifact: the apply job plans
# and verifies again.

stages: [review, apply]

.secrets:
  image: $SADOPT_IMAGE
  variables:
    SADOPT_ENV: stage
    TF: terraform -chdir=live/stage/secrets
    TF_INPUT: "0"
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
    - sadopt exec -- $TF init
    - sadopt exec -- $TF plan -out=plan.tfplan
    - sadopt exec -- $TF show -json plan.tfplan | sadopt verify -o markdown > verify.md
  after_script:
    - |
      for report in verify.md diff.md check.md; do
        [ -s "$report" ] || continue
        printf 'PRIVATE-TOKEN: %s' "$REPORT_TOKEN" |
          curl --fail --silent --show-error --output /dev/null --header @- --data-urlencode "body@$report" \
            "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      done

secrets:apply:
  extends: .secrets
  stage: apply
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  environment: stage
  script:
    - sadopt check
    - sadopt exec -- $TF init
    - sadopt exec -- $TF plan -out=plan.tfplan
    - sadopt exec -- $TF show -json plan.tfplan | sadopt verify
    - sadopt exec -- $TF apply plan.tfplan
