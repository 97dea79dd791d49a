# Publishes the image, the chart and the programs of a version tag. See CONTRIBUTING.md.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

concurrency: release-${{ github.ref }}

defaults:
  run:
    shell: bash

env:
  TAG: ${{ github.ref_name }}
  REPOSITORY: ${{ github.repository }}
  CHART: manifests/charts/crossplane

jobs:
  versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Compare the tag with the versions
        run: |
          expect() {
            [[ v$2 == "$TAG" ]] || { echo "::error::the tag is $TAG, but $1 is '$2'"; exit 1; }
          }
          expect "version in Cargo.toml" "$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)"
          expect "version in Chart.yaml" "$(sed -n 's/^version: //p' "$CHART/Chart.yaml")"
          expect "appVersion in Chart.yaml" "$(sed -n 's/^appVersion: //p' "$CHART/Chart.yaml")"

  # Dependencies' build scripts run here, so this job can write nothing but its artifact.
  build:
    needs: versions
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: read
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"
      - run: make image
      - name: Check the program
        run: |
          target/release/crossplane --version | grep -F "crossplane ${TAG#v} "
          file target/release/crossplane | grep -E 'statically linked|static-pie linked'
      - name: Pack the program
        run: |
          mkdir -p target/out/{files,images}
          mv target/image.tar "target/out/images/$ARCHITECTURE.tar"
          tar --create --gzip --owner=0 --group=0 --file "target/out/files/crossplane-$TAG-linux-$ARCHITECTURE.tar.gz" \
            LICENSE --directory target/release crossplane
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.architecture }}
          path: target/out
          if-no-files-found: error
          retention-days: 7

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write # The release and its files
      packages: write # The image and the chart
    env:
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: target/out
          merge-multiple: true
      - name: Name the image
        # Registries take no capitals.
        run: echo "IMAGE=$REGISTRY/${REPOSITORY,,}" >>"$GITHUB_ENV"
      - name: Pack the chart, with that image as its default
        run: |
          sed -i "s|localhost/crossplane|$IMAGE|" "$CHART/values.yaml" "$CHART/README.md"
          helm package "$CHART" --destination target/out/files
          images=$(helm template "target/out/files/crossplane-${TAG#v}.tgz" | sed -n 's/^[ -]*image: //p' | tr -d '"' | sort -u)
          [[ $images == "$IMAGE:$TAG" ]] || { echo "::error::the chart runs '$images', not $IMAGE:$TAG"; exit 1; }
      - name: Write the checksums
        working-directory: target/out/files
        run: sha256sum crossplane-* >SHA256SUMS
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin "$REGISTRY" <<<"$TOKEN"
          helm registry login --username "$GITHUB_ACTOR" --password-stdin "$REGISTRY" <<<"$TOKEN"
      # The image goes first, so that no published chart lacks it.
      - name: Push the images as one index
        run: |
          buildah manifest create index
          for archive in target/out/images/*.tar; do
            buildah manifest add index "oci-archive:$archive"
          done
          buildah manifest push --all index "docker://$IMAGE:$TAG"
      - name: Push the chart
        run: helm push "target/out/files/crossplane-${TAG#v}.tgz" "oci://$IMAGE/charts"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          [[ $TAG == *-* ]] && prerelease=true || prerelease=false
          gh release create "$TAG" target/out/files/* --repo "$REPOSITORY" --verify-tag --prerelease="$prerelease" --generate-notes \
            --notes "The image is \`$IMAGE:$TAG\`. The chart is \`oci://$IMAGE/charts/crossplane\`, version \`${TAG#v}\`."
