# shellcheck shell=bash disable=SC2154
# nvidia-smi and __nvcc_device_query, for a build that asks which GPU to compile for.
# It shows one GPU, the oldest, since many scripts take the whole output for a single value.
# Given: number (its compute capability), release, driver, asked (the file that tells nvcc's shim).

if [[ ${CUDA_VISIBLE_DEVICES-0} =~ ^(-1)?$ ]]; then
  echo "No devices were found"
  exit 6
fi
if [[ $0 == *__nvcc_device_query ]]; then
  : >"$asked"
  printf %s "$number"
  exit
fi

name="NVIDIA sm_$number" uuid=GPU-00000000-0000-0000-0000-000000000000 capability=${number%?}.${number: -1}
if [[ " $* " =~ \ --query-gpu[=\ ]([^\ ]+) ]]; then
  fields=${BASH_REMATCH[1]} row=''
  for field in ${fields//,/ }; do
    case $field in
      compute_cap) row+=", $capability" && : >"$asked" ;;
      name | gpu_name) row+=", $name" ;;
      uuid | gpu_uuid) row+=", $uuid" ;;
      index) row+=", 0" ;;
      count) row+=", 1" ;;
      driver_version) row+=", $driver" ;;
      memory.total | memory.free) row+=", 16384" && [[ $* != *nounits* ]] && row+=" MiB" ;;
      *) row+=", [N/A]" ;;
    esac
  done
  [[ $* == *noheader* ]] || echo "${fields//,/, }"
  echo "${row#, }"
elif [[ " $* " =~ \ (-L|--list-gpus)\  ]]; then
  echo "GPU 0: $name (UUID: $uuid)"
elif [[ " $* " =~ \ (-q|--query|--version)\  ]]; then
  printf '%-38s: %s\n' "Driver Version" "$driver" "CUDA Version" "$release" "Attached GPUs" 1 \
    "    Product Name" "$name"
else
  echo "| NVIDIA-SMI $driver    Driver Version: $driver    CUDA Version: $release |"
  echo "|   0  $name |"
fi
