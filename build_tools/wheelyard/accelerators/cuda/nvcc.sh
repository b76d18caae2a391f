# shellcheck shell=bash disable=SC2154,SC2016
# nvcc, with the variant's host compiler and architectures.
# Given: root, launcher, nvcc, host_compiler, architectures, are_chosen, asked, supported (the
# oldest, or nothing for a release that wheelyard does not know), compression.

if [[ ! $supported ]]; then
  listed=$("$nvcc" --list-gpu-code | sed 's/sm_//' | sort -n | xargs) supported=${listed%% *}
  for option in "${architectures[@]}"; do
    [[ $option =~ compute_([0-9]+) && " $listed " != *" ${BASH_REMATCH[1]} "* ]] || continue
    echo "wheelyard: error: this nvcc cannot compile for sm_${BASH_REMATCH[1]};" \
      "choose \`gpu-archs\` from ${listed// /, }" >&2
    exit 1
  done
fi

# ccache sees only the command line.
read -r -d '' -a first <<<"${NVCC_PREPEND_FLAGS-}"
read -r -d '' -a last <<<"${NVCC_APPEND_FLAGS-}"
unset NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS

host=(-ccbin "$host_compiler") arguments=() sources=() own=() is_relocatable='' is_single='' is_probe=''
[[ $PWD/ == */CMakeFiles/CMake@(Scratch|Tmp)/* ]] && is_probe=1
set -- "${first[@]}" "$@" "${last[@]}"
while (($#)); do
  argument=$1
  shift
  case $argument in
    # ccache knows a kernel's headers from its dependency file, which must list them all.
    -MMD | --generate-dependencies-with-compile | --generate-nonsystem-dependencies-with-compile)
      argument=-MD ;;
    --dependency-output) argument=-MF ;;
    --compile) argument=-c ;;
    *.cu) sources+=("$argument") ;;
    -dc | --device-c | -rdc* | --relocatable-device-code*) is_relocatable=1 ;;
    -run | --run) is_probe=1 ;;
    -Xfatbin | --fatbin-options) [[ ${1-} != *compress* ]] || compression=() ;;
    -compress-mode* | --compress-mode* | -no-compress | --no-compress | -Xfatbin=*compress*)
      compression=() ;;
    # In the form with `=`, which CMake uses, ccache would hash the path of the job's directory.
    -ccbin=* | --compiler-bindir=*) host=(-ccbin "${argument#*=}") && continue ;;
    -ccbin | --compiler-bindir) host=() ;;
    -arch | --gpu-architecture | -gencode | --generate-code | -code | --gpu-code)
      own+=("$argument=${1-}")
      shift
      continue ;;
    -arch=* | --gpu-architecture=* | -gencode=* | --generate-code=* | -code=* | --gpu-code=*)
      own+=("$argument")
      continue ;;
    # Another program's option, such as GCC's -E, must not be taken for one of nvcc's.
    -Xcompiler | --compiler-options | -Xptxas | -Xlinker | -Xnvlink)
      arguments+=("$argument")
      argument=${1-}
      shift ;;
    # These write one architecture's output, so they take the oldest.
    -ptx | --ptx | -cubin | --cubin | -E | --preprocess | -M | -MM | -optix-ir | --optix-ir)
      architectures=("${architectures[@]:0:1}") is_single=1 ;;
  esac
  arguments+=("$argument")
done

# Set `architectures` from the caller's own, without those that this nvcc has dropped, and with PTX
# of the newest for later GPUs. If none is left, the variant's stand.
keep_own() {
  local option kept=() newest=0 has_ptx='' number code='(,| -|gpu-)code='
  for option in "${own[@]}"; do
    # `native` is the builder's GPU.
    [[ $option == *=native ]] && continue
    [[ $option =~ (compute|sm|lto)_([0-9]+)([af]?) ]] || { kept+=("$option") has_ptx=1; continue; }
    number=${BASH_REMATCH[2]}
    ((number < supported)) && continue
    kept+=("$option")
    [[ ${BASH_REMATCH[3]} ]] && continue
    ((number > newest)) && newest=$number has_ptx=''
    # `-arch=sm_80` alone stands for the cubin and its PTX.
    [[ " $option" =~ $code.*(compute|lto)_ || ! " ${own[*]}" =~ $code ]] &&
      ((number == newest)) && has_ptx=1
  done
  ((${#kept[@]})) || return 0
  architectures=("${kept[@]}")
  [[ $has_ptx || $is_single || $newest == 0 ]] ||
    architectures+=("-gencode=arch=compute_$newest,code=compute_$newest")
}

# A project that has asked for the GPU's architecture means "whichever GPUs this is for".
[[ -e $asked ]] && are_chosen=1
# A file that is compiled only for `a` or `f` architectures has instructions that no other has. A
# lone cubin or PTX file is for the GPU that the project will load it on.
if ((${#own[@]})); then
  [[ $are_chosen && ! $is_single && "${own[*]} " =~ _[0-9]+[^0-9af]|=(native|all) ]] || keep_own
fi

# The names of a file's private symbols hold a hash of its absolute path, and a random number if it
# has no public one. Relocatable code keeps the latter: a file may be linked in more than once.
stable=()
if ((${#sources[@]} == 1)); then
  name=$(realpath -ms -- "${sources[0]}")
  name=${name#"$PWD"/}
  name=${name#"$root"/src/*/}
  name=${name#"$root"/}
  name=${name//[^A-Za-z0-9]/_}
  stable=("-Xcudafe=--orig_src_path_name=$name")
  [[ $is_relocatable ]] || ! grep -qF frandom-seed "$nvcc" || stable+=("-frandom-seed=$name")
fi

probe=()
if [[ $is_probe ]]; then
  probe=(-include "$root/cuda/gpus/visible_gpus.h")
  # CMake runs this one in every project.
  [[ ${sources[*]} != *CMakeCUDACompilerABI.cu ]] || probe+=(-DWHEELYARD_CMAKE_PROBE)
fi

# nvcc runs the programs that the profile beside it names. With a cluster, it is started from a
# directory whose profile puts shims in the place of the slow ones.
# Not where the caller reads what nvcc runs or keeps, as CMake does to learn the toolkit.
shown=' (-v|--verbose|--?dryrun|--?keep|--?save-temps) '
if [[ -e $root/remote && ${#sources[@]} != 0 && ! " ${arguments[*]} " =~ $shown ]]; then
  real=${nvcc%/*} steps=$root/cuda/cluster/steps nvcc=$root/cuda/cluster/bin/nvcc
  if [[ ! -e $nvcc.profile ]]; then
    profile=$(<"$real/nvcc.profile")
    printf '%s\n' "${profile//'$(_HERE_)'/"$real"}" "CICC_PATH = $steps" "PATH += $steps:" >"$nvcc.$$"
    mv "$nvcc.$$" "$nvcc.profile"
  fi
fi
exec "$launcher" device "$nvcc" "${host[@]}" "${architectures[@]}" "${stable[@]}" "${probe[@]}" \
  "${compression[@]}" "${arguments[@]}"
