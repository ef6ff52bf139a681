name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - name: The tag must be the version in Cargo.toml
        run: diff <(echo "$GITHUB_REF_NAME") <(echo "v$(scripts/version.sh)")

  ci:
    needs: version
    uses: ./.github/workflows/ci.yml

  advisories:
    needs: version
    uses: ./.github/workflows/advisories.yml

  archives:
    needs: version
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100 --target aarch64-unknown-linux-gnu && rustup default 1.100
      # Naming the architectures makes it an error if one cannot be built.
      - run: make dist ARCHITECTURES='x86_64 aarch64'
      - uses: actions/upload-artifact@v7
        with:
          name: archives
          path: target/dist
          if-no-files-found: error

  images:
    needs: [ci, advisories, archives]
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: amd64 }
          - { runner: ubuntu-24.04-arm, architecture: arm64 }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
      # Not `make image`, which would fall back on stand-in base images.
      - run: docker build --pull --file docker/Dockerfile --tag ironbloom .
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Push the image
        env:
          ARCHITECTURE: ${{ matrix.architecture }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCHITECTURE"
          docker tag ironbloom "$image"
          docker push "$image"

  publish:
    needs: images
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: archives
          path: dist
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish one image for both architectures, and the archives
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          repository="ghcr.io/${GITHUB_REPOSITORY,,}"
          image="$repository:${GITHUB_REF_NAME#v}"
          case $GITHUB_REF_NAME in
            *-*) prerelease=true tags=(--tag "$image") ;;
            *) prerelease=false tags=(--tag "$image" --tag "$repository:latest") ;;
          esac
          docker buildx imagetools create "${tags[@]}" "$image-amd64" "$image-arm64"
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" \
            --verify-tag --generate-notes --prerelease="$prerelease"
