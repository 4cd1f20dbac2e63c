# shellcheck shell=bash
# Functions that the scripts share.

# die MESSAGE...
die() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# once DIR INPUT... -- CMD...
# Empties DIR and runs CMD to fill it, unless CMD has already finished there with the same INPUT
# files. Concurrent callers wait for each other. A folder made by anything else is never emptied.
once() (
  local dir=$1 stamp=$1/.set-up inputs=() digest
  shift
  while [[ $1 != -- ]]; do inputs+=("$1"); shift; done
  shift
  digest=$({ echo "$dir"; cat "${inputs[@]}"; } | sha256sum)
  finished() { [[ -f $stamp && $(<"$stamp") == "$digest" ]]; }
  finished && return

  mkdir -p "$dir" || die "Cannot create '$dir'. Set BT_ROS_DIR to a folder that you can write."
  exec 9<"$dir"
  flock --nonblock 9 || { echo "Waiting for another set-up of $dir ..." >&2; flock 9; }
  finished && return
  [[ -f $stamp || -z $(ls -A "$dir") ]] ||
    die "'$dir' holds files that this script did not make. Set BT_ROS_DIR to another folder."

  echo "Setting up $dir (first use only) ..." >&2
  : >"$stamp"
  find "$dir" -mindepth 1 ! -samefile "$stamp" -delete
  touch "$dir/COLCON_IGNORE"
  "$@" </dev/null >&2 || die "Setting up '$dir' failed; see above. The next run starts it afresh."
  echo "$digest" >"$stamp"
)

# Keeps the ROS processes that are started from now on to this machine. Humble has its own variable for that.
stay_local() {
  export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
  [[ ${ROS_DISTRO:-} != humble ]] || export ROS_LOCALHOST_ONLY=1
}
