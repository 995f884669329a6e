#!/bin/bash
# The guest's half of prove-in-qemu.sh: `prepare` runs in a chroot, and `prove` once the guest has booted.
set -uo pipefail
export NUMBA_CPU_NAME=generic
installed=/opt/drivetone/current
model=/var/cache/drivetone/models--stand-in/model.bin

prepare() {
    set -e
    # The new release is built and compiled now, and put aside. The guest's upgrade finds it by its wheels and parts.
    /srv/new/install.sh --from /srv/new --profile pi4-hat-right --tflite --no-recordings
    mkdir -p /srv/built/{opt,cache}
    mv /opt/drivetone/release-* /srv/built/opt
    mv /var/cache/drivetone/* /srv/built/cache
    /srv/new/install.sh --uninstall --purge

    /srv/old/install.sh --from /srv/old --profile pi4-hat-right --tflite
    install -D -o drivetone /dev/null $model
    useradd --create-home --groups audio driver
    runuser -u driver -- /srv/new/install.sh --user --from /srv/new
    echo 'driver - memlock unlimited' >/etc/security/limits.d/drivetone.conf

    # A loopback card under the HAT's name stands in for the HAT, shared as the ALSA snippet says.
    echo snd-aloop >/etc/modules-load.d/cabin.conf
    echo 'options snd-aloop id=seeed2micvoicec pcm_substreams=1' >/etc/modprobe.d/cabin.conf
    cp $installed/share/drivetone/firmware_config/alsa/asound.conf /etc/asound.conf
    sed -i 's/device: .*/device: cabin/' /etc/drivetone/config.yaml
    echo 'bundle: lite' >>/home/driver/.config/drivetone/config.yaml
    $installed/bin/python - <<'END'
import numpy, soundfile, soxr
from drivetone import demo
audio = soxr.resample(soundfile.read(demo.AUDIO)[0], 16000, 48000)
turns = [turn for turn in demo.read_script() if turn.who == "driver"]
speech = [audio[int(48000 * (turn.start - 0.5)) : int(48000 * (turn.end + 0.3))] for turn in turns[:3]]
soundfile.write("/srv/driver.wav", numpy.concatenate(speech), 48000, "PCM_32")
END

    mkdir -p /etc/credstore /etc/systemd/{system,user}/drivetone.service.d
    printf '[Service]\nEnvironment=NUMBA_CPU_NAME=generic\n' |
        tee /etc/systemd/{system,user}/drivetone.service.d/emulated.conf >/dev/null
    # A second listener that wants the password, which the service gets as a credential.
    (umask 077 && echo 'open sesame' >/etc/credstore/mqtt-password)
    mosquitto_passwd -c -b /etc/mosquitto/passwords car 'open sesame'
    printf '%s\n' 'per_listener_settings true' 'listener 1883 127.0.0.1' 'allow_anonymous true' \
        'listener 1884 127.0.0.1' 'password_file /etc/mosquitto/passwords' >/etc/mosquitto/mosquitto.conf
    sed -i 's/port: 1883/port: 1884\n  username: car/' /etc/drivetone/config.yaml

    printf '%s\n' '[Service]' 'ExecStart=/srv/inside.sh prove' 'ExecStopPost=systemctl poweroff --force' \
        'StandardOutput=file:/dev/ttyS1' >/etc/systemd/system/proof.service
    systemctl add-wants multi-user.target proof.service
    systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service getty.target
    touch /srv/prepared
}

check() {
    if "${@:2}"; then echo "ok    $1 (at $SECONDS s)"; else echo "FAIL  $1" && failed=yes; fi
}

eventually() {
    local deadline=$((SECONDS + 600))
    until "$@"; do ((SECONDS < deadline)) && sleep 3 || return 1; done
}

shows() { [[ $(systemctl show drivetone --value --property "$1") == "$2" ]]; }
compiled() { find /var/cache/drivetone -name '*.nbc' -newer /srv/prepared | grep -q .; }
not() { ! "$@"; }
locks_memory() { grep -qE '^VmLck:\s+[1-9]' "/proc/$1/status"; }
main_pid() { systemctl show drivetone --value --property MainPID; }
runs() { [[ $installed -ef $1 ]] && shows ActiveState active && grep -qa "$1/" "/proc/$(main_pid)/cmdline"; }
upgrade() { /srv/new/install.sh --from /srv/new "$@"; }
says() { grep "$1" <("${@:2}" 2>&1); }
as_driver() { runuser -u driver -- env XDG_RUNTIME_DIR="/run/user/$(id -u driver)" "$@"; }

while_playing() {
    aplay --quiet --buffer-time 2000000 -D plughw:seeed2micvoicec,1 "$1"{,,,,,,,,,,,,,,,,,,,} 2>/dev/null &
    local player=$! status=0
    "${@:2}" || status=$?
    kill $player && wait $player
    return $status
}

hears() {
    mosquitto_sub -h 127.0.0.1 -t drivetone/emotion -C 3 -W 120 | tee /srv/events | cut -c-200
    (($(wc -l </srv/events) == 3)) && grep -q "\"attribution\": *\"$1\"" /srv/events
}

journal_is_free_of_emotions() {
    journalctl --no-pager -o cat _SYSTEMD_UNIT=drivetone.service + _SYSTEMD_USER_UNIT=drivetone.service >/srv/journal
    [[ -s /srv/journal ]] && ! grep -qiE 'angry|disgust|fear|happy|neutral|sad|uncertain|scores|sesame' /srv/journal
}

nothing_is_left() {
    ! id drivetone 2>/dev/null && shows LoadState not-found &&
        [[ -z $(find /etc /opt /usr/local /var/lib /var/cache -name 'drivetone*' ! -path '/etc/systemd/user/*' \
            ! -path '/etc/security/*') ]] # those two are the user service's
}

# Gives the loopback card two of a WM8960's controls, switched off. The service logs that it refuses the others.
disconnect_inputs() {
    local side number=900
    for side in Left Right; do
        echo "state.seeed2micvoicec.control.$((++number)) { iface MIXER name '$side Input Mixer Boost Switch'" \
            "value false comment { access 'read write user' type BOOLEAN count 1 } }"
    done >/srv/wm8960.state
    alsactl --no-init-fallback --file /srv/wm8960.state restore seeed2micvoicec
    right_input_is off
}
right_input_is() { amixer -c seeed2micvoicec cget name='Right Input Mixer Boost Switch' | grep -q "values=$1"; }

prove_upgrade() {
    old=$(realpath $installed) new=/opt/drivetone/$(ls /srv/built/opt)
    mv /srv/built/opt/* /opt/drivetone && mv /srv/built/cache/* /var/cache/drivetone
    cp -p "$new/bin/drivetone" /srv/command
    # These stand for releases that were built badly, and the script would mend a damaged one.
    sed -i '/\/bin\/drivetone,/d' "$new"/lib/python*/site-packages/drivetone-*.dist-info/RECORD

    printf '#!/bin/sh\nexit 1\n' >"$new/bin/drivetone"
    check 'a release that never gets ready is rolled back' says 'runs as before' upgrade --no-recordings
    check 'the old release runs' runs "$old"
    printf '%s\n' '#!/usr/bin/python3' 'import os, socket, time' \
        'socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])' \
        'time.sleep(600)' >"$new/bin/drivetone"
    check 'a release that hangs once ready is rolled back' says 'runs as before' upgrade --no-recordings
    check 'the old release runs' runs "$old"

    cp -p /srv/command "$new/bin/drivetone"
    check 'the inputs start disconnected' disconnect_inputs
    check 'the upgrade' upgrade --no-recordings
    check 'the new release runs' runs "$new"
    check 'it has the old extra' $installed/bin/python -c 'import ai_edge_litert'
    check 'the cached model is kept' test -f $model
    check 'the service connects the inputs' right_input_is on
}

prove_rollback() {
    check 'a rollback' $installed/share/drivetone/systemd/install.sh --rollback
    check 'the old release runs' runs "$old"
    check 'a second undoes it' /opt/drivetone/previous/share/drivetone/systemd/install.sh --rollback
    check 'the new release runs' runs "$new"
}

prove() {
    export PATH=/usr/local/bin:$PATH
    failed=''
    systemctl --version | head -1
    check 'the old release is ready at boot' eventually shows ActiveState active
    prove_upgrade
    check 'no start compiled anything' not compiled
    check 'demo says that PyAV was left out' says PyAV drivetone demo
    check 'the daemon locks its memory' locks_memory "$(main_pid)"
    check "the service's group reaches its sockets" runuser -u driver -g drivetone -- test -x /run/drivetone
    check 'nobody else does' not as_driver test -x /run/drivetone
    check 'a member of the group asks the service' runuser -u driver -g drivetone -- drivetone status
    check 'it reloads' systemctl reload drivetone
    check 'verify is clean' test -z "$(systemd-analyze verify --man=no drivetone.service 2>&1)"
    systemd-analyze security drivetone | tail -1
    check 'exposure is 2.5 or less' test "$(systemd-analyze security --threshold 25 drivetone >/dev/null; echo $?)" = 0
    check 'the sandbox is on' grep -q '^Seccomp:.2' "/proc/$(main_pid)/status"

    # The profile names the wrong side, so the driver is heard only if the calibration is used.
    check 'calibrate hears the driver' while_playing /srv/driver.wav drivetone calibrate
    check 'the calibration is saved' test -f /var/lib/drivetone/calibration.json
    check "the driver's emotions reach the broker" while_playing /srv/driver.wav hears driver
    check 'another user shares the card' as_driver arecord --quiet -D cabin -f cd -d 1 /dev/null
    check 'the watchdog was fed' shows NRestarts 0

    # With some kernels missing from the cache, the next start must compile inside the sandbox.
    find /var/cache/drivetone -name 'resynthesis.*' -delete
    systemctl kill --signal STOP drivetone
    check 'the watchdog restarts a frozen daemon' eventually shows NRestarts 1
    check 'ready again' eventually shows ActiveState active
    check 'the JIT compiles in the sandbox' compiled

    check 'the install script runs again' upgrade --profile pi5-hat-left
    check 'it keeps the edited configuration' grep -q 'device: cabin' /etc/drivetone/config.yaml
    check 'it leaves the service ready' runs "$new"
    prove_rollback
    systemctl stop drivetone
    check 'the service stops cleanly' shows Result success
    check 'doctor passes' while_playing /srv/driver.wav drivetone doctor
    check 'uninstall' $installed/share/drivetone/systemd/install.sh --uninstall --purge
    check 'nothing is left' nothing_is_left

    loginctl enable-linger driver
    check 'the user unit is ready' eventually as_driver systemctl --user --quiet is-active drivetone 2>/dev/null
    check 'emotions reach the broker through PipeWire' while_playing /srv/driver.wav hears unverified
    check "the user's daemon locks its memory" locks_memory \
        "$(as_driver systemctl --user show drivetone --value --property MainPID)"
    check 'PipeWire has it as a client' grep -qi python <(as_driver pw-cli ls Node)
    check "the user's watchdog was fed" test "$(as_driver systemctl --user show drivetone --value -p NRestarts)" = 0
    check 'no emotion or password is in the journal' journal_is_free_of_emotions
    journalctl --no-pager -o short-monotonic -u drivetone | cut -c-220
    journalctl --no-pager -o short-monotonic _SYSTEMD_USER_UNIT=drivetone.service + USER_UNIT=drivetone.service |
        cut -c-220
    [[ $failed ]] || echo PROVED
}

"$1"
