#!/usr/bin/env bash
# Makes a base image of a conda environment and this system's C library, where no image can be pulled.
# Usage: import-environment.sh ENGINE PREFIX TAG
set -euo pipefail
engine=$1 prefix=$2 tag=$3

libc=$(ldd /bin/sh | awk '/libc\.so/ { print $3 }')
loader=$(ldd /bin/sh | awk '$1 ~ /^\// { print $1 }')
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cp --dereference --parents /bin/sh "$loader" "${libc%/*}"/lib{c,dl,gcc_s,m,pthread,resolv,rt,util}.so.? "$root"
chmod -R a+rX "$root"
mkdir --mode 1777 "$root/tmp"

tar --create --directory "$root" . \
    --directory "$prefix" --exclude '*.a' --transform 's,^\(bin\|lib\)\b,opt/python/&,S' bin lib |
    "$engine" import --change 'ENV PATH=/opt/python/bin:/bin' - "$tag"
