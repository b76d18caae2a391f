# shellcheck shell=bash disable=SC2154
# Run a compiler through ccache, once the machine has room for it.
# Arguments: `host` or `device`, then the command. `instead-of-host` and `instead-of-device` run a
# step that the cluster has not taken.
# Given: root, variant, pools (a directory, or nothing), ccache, settings, salt, epoch,
# standard_headers.

kind=$1
shift

# A helper holds the token, and returns it when the compiler's pipe closes, however that ends.
take_token() {
  local pool _held
  exec {pool}<>"$pools/$1"
  read -r -n 1 -u "$pool" _
  exec {_held}> >(
    trap '' INT TERM HUP
    exec >/dev/null 2>&1
    read -r _
    printf x >&"$pool"
  )
}

if [[ $kind == instead-of-* ]]; then
  [[ $kind == *host ]] || take_token device
  take_token host
  exec "$@"
fi
# A device compiler's own calls to GCC are part of its turn.
if [[ ${WHEELYARD_LAUNCHED-} ]]; then
  if [[ ${WHEELYARD_REMOTE-} && " $* " == *' -c '* ]]; then
    "$root/remote" gcc "$@" && exit
    take_token host
  fi
  exec "$@" ${WHEELYARD_ASSEMBLED:+-Xassembler --MD -Xassembler "$WHEELYARD_ASSEMBLED"}
fi
export WHEELYARD_LAUNCHED=1 SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$epoch}

compiling='' linking='' has_dependency_file='' source='' sources=0 previous='' searched=()
fortran=()
for argument in "${@:2}"; do
  case $previous in -I | -isystem | -iquote | -idirafter) argument=-I$argument ;; esac
  case $argument in
    -c | -dc | --device-c) compiling=1 ;;
    -shared) linking=1 ;;
    -MD) has_dependency_file=1 ;;
    -I?*) searched+=("${argument#-I}") ;;
    -isystem=*) searched+=("${argument#*=}") ;;
    -isystem?*) searched+=("${argument#-isystem}") ;;
    -iquote?*) searched+=("${argument#-iquote}") ;;
    *.c | *.cc | *.cpp | *.cxx | *.c++ | *.C | *.cu) source=$argument sources=$((sources + 1)) ;;
    *.[fF] | *.for | *.FOR | *.[fF]9[05] | *.[fF]0[38]) fortran+=("$argument") ;;
  esac
  previous=$argument
done

# A framework moves on to a later C++ than its extensions have written down, and refuses theirs.
raise_standard() {
  local least word words=("${@:2}")
  least=$(grep -o -m 1 '#error C++[0-9][0-9] or later' "$1") || return 0
  least=${least//[^0-9]/} raised=()
  for word in "${words[@]}"; do
    [[ $word =~ ^(.*std=)?(c|gnu)\+\+(0x|1[0-9yz])$ && ${BASH_REMATCH[3]} < $least ]] &&
      word=${word%??}$least
    raised+=("$word")
  done
}
raised=()
for header in "${standard_headers[@]}"; do
  for directory in "${searched[@]}"; do
    [[ -f $directory/$header ]] && raise_standard "$directory/$header" "$@"
  done
done
((${#raised[@]} == 0)) || set -- "${raised[@]}"

[[ $compiling$linking || ($kind == device && $source) ]] || exec "$@"
[[ $compiling && ($kind == host || $sources == 1) ]] || ccache=''
if ((${#fortran[@]})); then
  [[ $ccache && ${#fortran[@]}$sources == 10 ]] && set -- "$root/fortran" "${fortran[0]}" "$@"
  ccache=''
fi

# Jobs that compile the same file take turns, so that the second finds the first's object. A file
# that uses Python's API differs between jobs anyway, and is not kept waiting. Nor is one that the
# same job is compiling already, which it does with other flags.
wait_for_twin() {
  local name=${source#"$root"} lock
  [[ $kind == host ]] || name+=$variant
  name=${name//\//_}
  ((${#name} < 200)) && [[ -r $source ]] && hash flock 2>/dev/null || return 0
  LC_ALL=C grep -qE 'Py[A-Z_]|Python\.h|py::|pybind11|nanobind' "$source" && return 0
  exec {lock}>"$root/tmp/file$name"
  flock --nonblock "$lock" || return 0
  exec {lock}>"$pools/file$name"
  flock "$lock"
}

# Set `names` to a checksum of the names under a directory, and their length. It is remembered until
# one of the directories there changes. `$2` bounds the length.
list_names() {
  local memo=$root/tmp/names$kind${1//\//_} directory remembered=()
  [[ -f $memo ]] && mapfile -t remembered <"$memo"
  names=${remembered[0]-}
  for directory in "${remembered[@]:1}"; do
    [[ $memo -nt $directory ]] || names=''
  done
  [[ $names ]] && return
  : >"$root/tmp/$$.began"
  names=$(find -L "$1" -mindepth 1 \( -name '.*' -o -name CMakeFiles -o -name '*.egg-info' \) -prune \
    -o -type d -fprint "$root/tmp/$$.seen" \
    -o ! -regex '.*\.\(o\|d\|a\|so\|py\|pyc\|ninja\|cmake\|json\|txt\|log\|tmp\)' -printf '%P\n' \
    2>/dev/null | head -c "$2" | LC_ALL=C sort | cksum)
  printf '%s\n' "$names" "$1" "$(<"$root/tmp/$$.seen")" | grep . >"$root/tmp/$$.memo"
  touch -r "$root/tmp/$$.began" "$root/tmp/$$.memo" && mv "$root/tmp/$$.memo" "$memo" 2>/dev/null
}

wait_for_turn() {
  [[ $pools ]] || return 0
  [[ -z $ccache ]] || wait_for_twin
  if [[ -e $root/remote && ($ccache || ($kind == device && $source)) ]]; then
    export WHEELYARD_REMOTE=1
    take_token remote
    return
  fi
  [[ $kind == host ]] || take_token device
  take_token host
}

[[ $ccache ]] || { wait_for_turn; exec "$@"; }
export "${settings[@]}"
most=200000
if [[ $kind == device ]]; then
  # ccache would preprocess for one architecture only, and miss a change that another one sees.
  export CCACHE_DEPEND=1
  most=$((1 << 40))
  [[ $has_dependency_file ]] || set -- "$@" -MD -MF "$root/tmp/$$.d"
fi

# ccache's quick look-up cannot notice a header that has newly appeared. This macro changes when one
# may have, and the exact look-up, by preprocessed text, does not see it.
[[ $source == */* ]] && searched+=("${source%/*}") || searched+=("$PWD")
inherited=${CPATH-}:${C_INCLUDE_PATH-}:${CPLUS_INCLUDE_PATH-}
[[ $inherited == :: ]] || IFS=: read -r -a inherited <<<"$inherited"
for directory in "${searched[@]}" "${inherited[@]}"; do
  [[ $directory == /* ]] || directory=$PWD/$directory
  case $directory in
    # Their pins stand for these.
    "$root"/toolchain/* | "$root"/compilers/* | "$root"/cuda/* | "${root%/work/*}"/envs/*) continue ;;
    "$root"/venv/*) [[ -L $root/venv ]] && continue ;;
  esac
  [[ -d $directory ]] || continue
  list_names "$directory" "$most"
  salt+=${names% *}
  # With that many, preprocessing is quicker than listing them all.
  ((${names#* } < most)) || export CCACHE_NODIRECT=1
done
set -- "$ccache" "$@" "-DWHEELYARD_INPUTS=$salt"

# Most calls of a rebuild end here, with a look-up that needs no turn and runs no compiler.
if [[ -z ${CCACHE_RECACHE-}${CCACHE_NODIRECT-} ]]; then
  CCACHE_READONLY_DIRECT=1 CCACHE_PREFIX=false "$@" && exit
fi
wait_for_turn
export WHEELYARD_KIND=$kind WHEELYARD_SOURCE=${source##*/} WHEELYARD_NOTES=$root/tmp/$$
PATH=$root/watch:$PATH CCACHE_PREFIX=wheelyard-watch "$@"
status=$?
[[ -e $WHEELYARD_NOTES.uncacheable ]] || exit "$status"
rm "$WHEELYARD_NOTES.uncacheable"
