# Publishes the book to GitHub Pages. In the repository's settings, set Pages' source to
# "GitHub Actions". The site shows the committed outputs, once `cpm verify` has checked them.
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

  deploy:
    needs: build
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
