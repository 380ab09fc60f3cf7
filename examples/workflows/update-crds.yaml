# Each week, opens a pull request that takes bundles.yaml to the newest releases that the cluster's objects would pass.
#
# Copy it to .github/workflows/, let workflows create pull requests, and set:
#   the variable CRD_BOOTSTRAP_URL      a release archive of crd-bootstrap for Linux
#   the variable CRD_BOOTSTRAP_SHA256   its checksum
#   the secret KUBECONFIG_READ_ONLY     a kubeconfig with the roles of `crd-bootstrap manifests rbac --read-only`
# The runner needs git, gh and helm, and must reach the cluster. The pull request names the objects that stop a release.
name: Update CRDs

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: update-crds

jobs:
  update:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - name: Install crd-bootstrap
        working-directory: ${{ runner.temp }}
        env:
          URL: ${{ vars.CRD_BOOTSTRAP_URL }}
          SHA256: ${{ vars.CRD_BOOTSTRAP_SHA256 }}
        run: |
          curl --fail --silent --show-error --location --output release.tar.gz "$URL"
          echo "$SHA256  release.tar.gz" | sha256sum --check
          mkdir release
          tar -xzf release.tar.gz -C release --strip-components 1
          echo "$PWD/release" >>"$GITHUB_PATH"
      - name: Update the file
        env:
          CONTENT: ${{ secrets.KUBECONFIG_READ_ONLY }}
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        run: |
          (umask 077 && printenv CONTENT >"$KUBECONFIG")
          crd-bootstrap bundle update --bundles bundles.yaml -o markdown >"$RUNNER_TEMP/report.md"
      # One bundle's failure fails the job, and the others' updates are still proposed.
      - name: Propose it
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cat "$RUNNER_TEMP/report.md" >>"$GITHUB_STEP_SUMMARY"
          git diff --quiet bundles.yaml && exit
          git switch --create update-crds
          git -c user.name=update-crds -c user.email=update-crds@example.com commit -m "Update CRDs" bundles.yaml
          git push --force origin update-crds
          if [ -n "$(gh pr list --head update-crds --json number --jq '.[].number')" ]; then
            gh pr edit update-crds --body-file "$RUNNER_TEMP/report.md"
          else
            gh pr create --head update-crds --title "Update CRDs" --body-file "$RUNNER_TEMP/report.md"
          fi
