#!/bin/bash
# Proves both units, an upgrade and its rollback under a real systemd, in an emulated Debian 12 machine with no network.
# Not part of CI. Run it as root on x86-64 with debootstrap, qemu-system-x86, e2fsprogs, git and pip.
# It keeps its downloads in FOLDER, and upgrades from COMMIT, by default release 0.3.0.
# usage: prove-in-qemu.sh FOLDER [COMMIT]
set -euo pipefail
here=$(realpath "$(dirname "$0")")
mkdir -p "${1:?usage: prove-in-qemu.sh FOLDER [COMMIT]}"
cd "$1"

packages=systemd,systemd-sysv,udev,dbus,kmod,linux-image-amd64,python3,python3-venv,libportaudio2,alsa-utils
packages+=,mosquitto,mosquitto-clients,dbus-user-session,libpam-systemd,pipewire,pipewire-alsa,wireplumber
if [[ ! -f base.done ]]; then
    debootstrap --variant=minbase --include="$packages" bookworm base
    touch base.done
fi

fill() {
    rm -f "$1"/drivetone-*.whl
    python3 -m pip wheel --quiet --no-deps --wheel-dir "$1" "$2"
    python3 -m pip download --quiet --python-version 3.11 --only-binary :all: --dest "$1" \
        "$(echo "$1"/drivetone-*.whl)[tflite]"
    cp "$2/systemd/install.sh" "$1"
}
rm -rf guest old-checkout
git -C "$here/../.." archive --prefix old-checkout/ "${2:-3265b23}" | tar x
fill old ./old-checkout
fill new "$here/../.."

# Everything slow happens here, at native speed. The emulated processor is not this one, so compile for any x86-64.
cp -a base guest
cp -r old new "$here/inside.sh" guest/srv
unshare --mount --pid --net --fork --mount-proc=guest/proc \
    env -i PATH=/usr/sbin:/usr/bin NUMBA_CPU_NAME=generic chroot guest /srv/inside.sh prepare

rm -f disk.img report.txt
mke2fs -q -t ext4 -d guest disk.img 6G
# The guest's clock counts a nanosecond an instruction, so that a busy host cannot starve its watchdog.
time timeout 7200 qemu-system-x86_64 -accel tcg -icount shift=0,sleep=off -rtc clock=vm \
    -cpu Westmere -smp 1 -m 1536 -nic none -display none -no-reboot \
    -drive file=disk.img,format=raw,if=virtio,cache=unsafe -serial null -serial file:report.txt \
    -kernel guest/vmlinuz -initrd guest/initrd.img -append 'root=/dev/vda rw quiet panic=-1 mitigations=off'
cat report.txt
grep -q '^PROVED' report.txt
