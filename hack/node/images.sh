# shellcheck shell=bash
# Builds the images that kubeadm would pull, from the programs on PATH. Needs common.sh and settings.sh.
# Each is one program in one layer, so tar is enough, and no image builder leaves its own state on the host.
set -euo pipefail

readonly CONTROL_PLANE_PROGRAMS=(etcd kube-apiserver kube-controller-manager kube-scheduler)

etcd_version() {
  etcd --version | awk '/^etcd Version/ { print $3 }'
}

# Prints the cached folder of image archives.
control_plane_images() {
  local program inputs=("${BASH_SOURCE[0]}" "${BASH_SOURCE[0]%/*}/settings.sh") fingerprint entry
  # Command substitution turns this off, and a failed build must not be cached.
  set -e
  fingerprint=$(
    {
      cat "${inputs[@]}"
      for program in kubeadm "${CONTROL_PLANE_PROGRAMS[@]}"; do
        stat --dereference --format '%n %s %Y' "$(command -v "$program")"
      done
    } | sha256sum
  )
  entry=$(cache_root)/node/images-${fingerprint:0:16}
  cache_fill "$entry" build_control_plane_images
  echo "$entry"
}

build_control_plane_images() {
  local folder=$1 program tag
  log "building the control-plane images"
  mkdir -p "$folder"
  for program in "${CONTROL_PLANE_PROGRAMS[@]}"; do
    if [[ $program == etcd ]]; then
      tag=$(etcd_version)
    else
      tag=$(kubeadm version --output short)
    fi
    build_image "$IMAGE_REPOSITORY/$program:$tag" "$(command -v "$program")" "$folder/$program.tar"
  done
  build_pause "$folder/pause"
  build_image "$PAUSE_IMAGE" "$folder/pause" "$folder/pause.tar"
  rm "$folder/pause"
}

# The process that holds a pod's namespaces open.
build_pause() {
  cc -static -Os -x c -o "$1" - <<'C'
#include <signal.h>
#include <unistd.h>

static void quit(int signal_number) { _exit(0); }

int main(void) {
    signal(SIGTERM, quit);
    signal(SIGCHLD, SIG_IGN);
    for (;;) pause();
}
C
}

image_architecture() {
  case $(uname -m) in
    x86_64) echo amd64 ;;
    aarch64) echo arm64 ;;
    *) uname -m ;;
  esac
}

# build_image NAME PROGRAM ARCHIVE: writes the format of `docker save`.
build_image() {
  local name=$1 program=$2 archive=$3 library digest
  local work=$archive.work entrypoint=/usr/local/bin/${program##*/}
  install -D -m 755 "$program" "$work/root$entrypoint"
  # conda-forge's builds link no library, yet ask for the dynamic loader. Debian's etcd links the C library.
  for library in /lib64/ld-linux-*.so.* /lib/ld-linux-*.so.* $(ldd "$program" 2>&1 | awk '$2 == "=>" { print $3 }'); do
    if [[ -e $library ]]; then
      install -D -m 755 "$library" "$work/root$library"
    fi
  done
  chmod 755 "$work/root"
  tar -cf "$work/layer.tar" -C "$work/root" .
  digest=$(sha256sum <"$work/layer.tar")

  cat >"$work/config.json" <<JSON
{
  "os": "linux",
  "architecture": "$(image_architecture)",
  "config": {"Env": ["PATH=/usr/local/bin"], "Entrypoint": ["$entrypoint"]},
  "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}
}
JSON
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
  tar -cf "$archive" -C "$work" manifest.json config.json layer.tar
  rm -rf "$work"
}
