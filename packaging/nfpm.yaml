# `make dist` sets ARCH and VERSION, and makes the files under dist/.
name: plumline
arch: ${ARCH}
version: ${VERSION}
section: database
license: Apache-2.0
maintainer: The Plumline authors
homepage: https://github.com/plumline/plumline
description: |
  Replicates MySQL and MariaDB into PostgreSQL and Greenplum
  Plumline copies the tables of a database, and then follows its binlog.
umask: 0o022
contents:
  - {src: "dist/plumline-linux-${ARCH}", dst: /usr/bin/plumline, expand: true, file_info: {mode: 0o755}}
  - {src: configs/systemd/*, dst: /usr/lib/systemd/system/}
  - {dst: /etc/plumline, type: dir}
  # Not under doc/, which minimal systems leave out.
  - {src: configs/*.yaml, dst: /usr/share/plumline/}
  - {src: configs/*.json, dst: /usr/share/plumline/}
  - {src: docs/*, dst: /usr/share/doc/plumline/docs/}
  - {src: README.md, dst: /usr/share/doc/plumline/README.md}
  - {src: CHANGELOG.md, dst: /usr/share/doc/plumline/CHANGELOG.md}
  - {src: LICENSE, dst: /usr/share/doc/plumline/copyright, packager: deb}
  - {src: LICENSE, dst: /usr/share/licenses/plumline/LICENSE, packager: rpm}
  - {src: dist/stage/plumline.1.gz, dst: /usr/share/man/man1/plumline.1.gz}
  - {src: dist/stage/plumline.bash, dst: /usr/share/bash-completion/completions/plumline}
  - {src: dist/stage/plumline.fish, dst: /usr/share/fish/vendor_completions.d/plumline.fish}
  - {src: dist/stage/plumline.zsh, dst: /usr/share/zsh/vendor-completions/_plumline, packager: deb}
  - {src: dist/stage/plumline.zsh, dst: /usr/share/zsh/site-functions/_plumline, packager: rpm}
scripts:
  postinstall: packaging/reload-units.sh
  preremove: packaging/stop-pipelines.sh
  postremove: packaging/reload-units.sh
