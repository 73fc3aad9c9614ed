# Publishes the book to GitHub Pages. In the repository's settings, set Pages' source to
# "GitHub Actions". The site shows the committed outputs, once `cpm verify` has checked them.
# A manual run from another branch than main builds the site, and publishes nothing.
name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      student:
        description: Leave out the solutions
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      notebooks: ${{ steps.notebooks.outputs.artifact-id }}
    env:
      # Set the repository variable STUDENT_SITE to true for every push to leave them out.
      STUDENT: ${{ inputs.student || vars.STUDENT_SITE == 'true' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make verify
      - run: .venv/bin/cpm book --no-run ${{ env.STUDENT == 'true' && '--student' || '' }}
      - uses: actions/upload-pages-artifact@v4
        with:
          path: ${{ env.STUDENT == 'true' && '_build/student/html' || '_build/html' }}
      # The build writes requirements.txt here only if _config.yml gives the repository's address.
      - id: notebooks
        if: hashFiles('_build/html/_sources/requirements.txt', '_build/student/html/_sources/requirements.txt') != ''
        uses: actions/upload-artifact@v4
        with:
          name: notebooks
          path: ${{ env.STUDENT == 'true' && '_build/student/html' || '_build/html' }}/_sources

  # The Colab and Binder buttons open the readers' notebooks from a branch, which this replaces.
  notebooks:
    needs: build
    if: github.ref == 'refs/heads/main' && needs.build.outputs.notebooks != ''
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: notebooks
      - env:
          REMOTE: https://x-access-token:${{ github.token }}@github.com/${{ github.repository }}
        run: |
          git init --quiet
          git add '*.ipynb' requirements.txt runtime.txt
          git -c user.name=github-actions -c user.email=github-actions@github.com \
            commit --quiet --message "Publish the readers' notebooks"
          git push --force "$REMOTE" HEAD:refs/heads/reader-notebooks

  deploy:
    needs: build
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
