# Checks every pull request and posts the report on it. A person starts the apply.
#
# Secrets: SOPS_AGE_KEY and KUBECONFIG_YAML. The variable SADOPT_IMAGE is built from sadopt's
# Dockerfile, with Terraform added.
#
# A saved plan holds every value in clear, so it never becomes an artifact: the apply plans and
# verifies again.

name: secrets

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read
  pull-requests: write

concurrency: secrets-stage

defaults:
  run:
    shell: bash

jobs:
  secrets:
    runs-on: ubuntu-latest
    container:
      image: ${{ vars.SADOPT_IMAGE }}
      # The runner owns the workspace.
      options: --user root
    env:
      SADOPT_ENV: stage
      SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}
      TF_INPUT: "0"
      UNIT: live/stage/secrets
    steps:
      - uses: actions/checkout@v4
      - name: Sign in to the cluster
        env:
          KUBECONFIG_YAML: ${{ secrets.KUBECONFIG_YAML }}
        run: |
          git config --global --add safe.directory "$PWD"
          (umask 077 && printf '%s' "$KUBECONFIG_YAML" > "$RUNNER_TEMP/kubeconfig")
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      - name: Check, diff, plan and verify
        run: |
          sadopt check -o markdown > check.md
          # A difference is for the report. Only a failure to compare stops the job.
          sadopt diff -o markdown > diff.md || [ $? -eq 1 ]
          sadopt exec -- terraform -chdir="$UNIT" init
          sadopt exec -- terraform -chdir="$UNIT" plan -out=plan.tfplan
          sadopt exec -- terraform -chdir="$UNIT" show -json plan.tfplan | sadopt verify -o markdown > verify.md
      - name: Post the report
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        uses: actions/github-script@v7
        with:
          script: |
            const fs = require("fs");
            for (const file of ["verify.md", "diff.md", "check.md"].filter(fs.existsSync)) {
              const body = fs.readFileSync(file, "utf8");
              if (body) await github.rest.issues.createComment({ ...context.repo, issue_number: context.issue.number, body });
            }
      - name: Apply
        if: github.event_name == 'workflow_dispatch' && github.ref_name == github.event.repository.default_branch
        run: sadopt exec -- terraform -chdir="$UNIT" apply plan.tfplan
