# Checks every pull request and posts the report on it. Started by hand on the default branch, it
# saves a plan and applies it. Give the environment `stage` required reviewers, so that a person
# reads the plan in between.
#
# Secrets: SOPS_AGE_KEY and KUBECONFIG_YAML. The variable SADOPT_IMAGE is built from sadopt's
# Dockerfile, with Terraform, OpenTofu or Terragrunt added. Commit the unit's .terraform.lock.hcl.
#
# The plan and the backups are encrypted for the readers of the values file.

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

env:
  SADOPT_ENV: stage
  SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}

jobs:
  plan:
    runs-on: ubuntu-latest
    container:
      image: ${{ vars.SADOPT_IMAGE }}
      # The runner owns the workspace.
      options: --user root
    steps:
      - uses: actions/checkout@v4
        with:
          # The history of the values file shows which side of a difference changed.
          fetch-depth: 0
      - name: Sign in to the cluster
        env:
          KUBECONFIG_YAML: ${{ secrets.KUBECONFIG_YAML }}
        run: |
          git config --global --add safe.directory "$PWD"
          (umask 077 && printf '%s' "$KUBECONFIG_YAML" > "$RUNNER_TEMP/kubeconfig")
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      - name: Check, diff and plan
        run: |
          sadopt check -o markdown > check.md
          # A difference is for the report. Only a failure to compare stops the job.
          sadopt diff -o markdown > diff.md || [ $? -eq 1 ]
          sadopt plan --out stage.plan -o markdown | tee plan.md >> "$GITHUB_STEP_SUMMARY"
      - name: Post the report
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        uses: actions/github-script@v7
        with:
          script: |
            const fs = require("fs");
            for (const file of ["plan.md", "diff.md", "check.md"].filter(fs.existsSync)) {
              const body = fs.readFileSync(file, "utf8");
              if (body) await github.rest.issues.createComment({ ...context.repo, issue_number: context.issue.number, body });
            }
      - if: github.event_name == 'workflow_dispatch'
        uses: actions/upload-artifact@v4
        with:
          name: plan
          path: stage.plan
          retention-days: 7

  apply:
    needs: plan
    if: github.event_name == 'workflow_dispatch' && github.ref_name == github.event.repository.default_branch
    environment: stage
    runs-on: ubuntu-latest
    container:
      image: ${{ vars.SADOPT_IMAGE }}
      options: --user root
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          name: plan
      - name: Sign in to the cluster
        env:
          KUBECONFIG_YAML: ${{ secrets.KUBECONFIG_YAML }}
        run: |
          git config --global --add safe.directory "$PWD"
          (umask 077 && printf '%s' "$KUBECONFIG_YAML" > "$RUNNER_TEMP/kubeconfig")
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      - name: Apply
        run: sadopt apply --plan stage.plan --yes
      # A backup may be the only copy of a value that the apply overwrote, also when the job fails.
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: backups-${{ github.run_attempt }}
          path: .sadopt/backups/
          include-hidden-files: true
          if-no-files-found: ignore
