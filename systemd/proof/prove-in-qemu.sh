#!/bin/bash
# Proves both units under a real systemd, in an emulated Debian 12 machine with no network. Not part of CI.
# Run it as root on x86-64 with debootstrap, qemu-system-x86, e2fsprogs and pip. It keeps its downloads in FOLDER.
# usage: prove-in-qemu.sh FOLDER
set -euo pipefail
here=$(realpath "$(dirname "$0")")
mkdir -p "${1:?usage: prove-in-qemu.sh FOLDER}"
cd "$1"

packages=systemd,systemd-sysv,udev,dbus,kmod,linux-image-amd64,python3,python3-venv,libportaudio2,alsa-utils
packages+=,mosquitto,mosquitto-clients,dbus-user-session,libpam-systemd,pipewire,pipewire-alsa,wireplumber
if [[ ! -f base.done ]]; then
    debootstrap --variant=minbase --include="$packages" bookworm base
    touch base.done
fi
rm -rf guest wheels/drivetone-*.whl
python3 -m pip wheel --quiet --no-deps --wheel-dir wheels "$here/../.."
python3 -m pip download --quiet --python-version 3.11 --only-binary :all: --dest wheels wheels/drivetone-*.whl

# Everything slow happens here, at native speed. The emulated processor is not this one, so compile for any x86-64.
cp -a base guest
cp -r wheels "$here/../install.sh" "$here/inside.sh" guest/srv
unshare --mount --pid --net --fork --mount-proc=guest/proc \
    env -i PATH=/usr/sbin:/usr/bin NUMBA_CPU_NAME=generic chroot guest /srv/inside.sh prepare

rm -f disk.img report.txt
mke2fs -q -t ext4 -d guest disk.img 4G
time timeout 3600 qemu-system-x86_64 -accel tcg -cpu Westmere -smp 1 -m 1536 -nic none -display none -no-reboot \
    -drive file=disk.img,format=raw,if=virtio,cache=unsafe -serial null -serial file:report.txt \
    -kernel guest/vmlinuz -initrd guest/initrd.img -append 'root=/dev/vda rw quiet panic=-1 mitigations=off'
cat report.txt
grep -q '^PROVED' report.txt
