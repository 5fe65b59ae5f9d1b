# For .github/workflows/, with refresh.sh at the root of the repository.
name: Refresh staging
on:
  schedule:
    - cron: "30 2 * * *"
  workflow_dispatch:
concurrency: refresh-staging

jobs:
  refresh:
    # A runner that reaches both databases, and has dbsynth and pg_dump installed.
    runs-on: self-hosted
    env:
      DBSYNTH_SOURCE: ${{ secrets.PRODUCTION_READER_URL }}
      DBSYNTH_TARGET: ${{ secrets.STAGING_URL }}
    steps:
      - uses: actions/checkout@v4
      # The report fails the job if it finds an integrity fault or a leak.
      - run: ./refresh.sh staging && dbsynth report --no-attack --quiet
