#!/usr/bin/env bash
# desktop_runtime.sh ANDROID_LIBRARY FOLDER: relinks the APK's x86-64 runtime against glibc and bionic.c.
set -euo pipefail
mkdir -p "$2"
library=$2/$(basename "$1")
gcc -shared -fPIC -O -fno-builtin -o "$2/libbionic.so" "$(dirname "$0")/bionic.c" \
  -Wl,--version-script=<(echo 'LIBC { global: *; };') -Wl,--no-as-needed -lm

symbols() { nm --dynamic --just-symbols --without-symbol-versions "$@" | sort; }
# A symbol that keeps Android's version is found in bionic.c; one without a version is found in glibc.
from_glibc=$(comm -23 <(symbols --undefined-only "$1") <(symbols --defined-only "$2/libbionic.so"))
patchelf --output "$library" $(printf -- '--clear-symbol-version %s ' $from_glibc) "$1"
patchelf $(printf -- '--replace-needed %s libbionic.so ' libc.so libm.so libdl.so liblog.so) "$library"
patchelf --set-rpath '$ORIGIN' "$library"
