# On a pull request, a job with no key posts what changed, and another posts the plan for stage.
# Started by hand on the default branch, it saves a plan for one environment and applies it.
#
# Give each of sadopt's environments a values file of its own, and two environments on GitHub, such
# as `prod-plan` and `prod`. Those two hold its secrets SOPS_AGE_KEY and KUBECONFIG_YAML; define
# neither for the whole repository. Give `stage` and `prod` required reviewers, so that a person
# reads the plan. Limit `prod-plan` and `prod` to the default branch, or any branch could ask for
# their secrets.
#
# The variable SADOPT_IMAGE is built from sadopt's Dockerfile, with Terraform, OpenTofu or
# Terragrunt added. Commit each unit's .terraform.lock.hcl.
#
# A plan and the backups are encrypted for the readers of their environment's values.

name: secrets

on:
  pull_request:
  workflow_dispatch:
    inputs:
      environment:
        description: The environment to plan and apply
        type: choice
        options: [stage, prod]

permissions:
  contents: read
  pull-requests: write

# GitHub cancels a run that waits when a newer one joins its group. So a pull request has a group of
# its own. Of the runs started by hand for one environment, one applies and the newest waits.
concurrency: secrets-${{ inputs.environment || format('pull-{0}', github.event.number) }}

defaults:
  run:
    shell: bash

jobs:
  # It names no environment, so it gets no key and no cluster.
  review:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    container:
      image: ${{ vars.SADOPT_IMAGE }}
      # The runner owns the workspace.
      options: --user root
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Compare and check
        run: |
          git config --global --add safe.directory "$PWD"
          # A difference is for the report. Only a failure to compare stops the job.
          sadopt diff --base "origin/$GITHUB_BASE_REF" -o markdown > changes.md || [ $? -eq 1 ]
          sadopt check -o markdown > check.md
      - name: Post the report
        if: ${{ !cancelled() }}
        uses: actions/github-script@v7
        with:
          script: |
            const fs = require("fs");
            for (const file of ["changes.md", "check.md"].filter(fs.existsSync)) {
              const body = fs.readFileSync(file, "utf8");
              if (body) await github.rest.issues.createComment({ ...context.repo, issue_number: context.issue.number, body });
            }

  plan:
    environment: ${{ inputs.environment || 'stage' }}-plan
    env:
      SADOPT_ENV: ${{ inputs.environment || 'stage' }}
      SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}
    runs-on: ubuntu-latest
    container:
      image: ${{ vars.SADOPT_IMAGE }}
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
          sadopt check
          sadopt diff -o markdown > diff.md || [ $? -eq 1 ]
          sadopt plan --out secrets.plan -o markdown | tee plan.md >> "$GITHUB_STEP_SUMMARY"
      - name: Post the report
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        uses: actions/github-script@v7
        with:
          script: |
            const fs = require("fs");
            for (const file of ["plan.md", "diff.md"].filter(fs.existsSync)) {
              const body = fs.readFileSync(file, "utf8");
              if (body) await github.rest.issues.createComment({ ...context.repo, issue_number: context.issue.number, body });
            }
      - if: github.event_name == 'workflow_dispatch'
        uses: actions/upload-artifact@v4
        with:
          name: plan
          path: secrets.plan
          retention-days: 7

  apply:
    needs: plan
    if: github.event_name == 'workflow_dispatch' && github.ref_name == github.event.repository.default_branch
    environment: ${{ inputs.environment }}
    env:
      SADOPT_ENV: ${{ inputs.environment }}
      SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}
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
        run: sadopt apply --plan secrets.plan --yes
      # A backup may be the only copy of a value that the apply overwrote, also when the job fails.
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: backups-${{ github.run_attempt }}
          path: "**/.sadopt/backups/*.yaml"
          include-hidden-files: true
          if-no-files-found: ignore
