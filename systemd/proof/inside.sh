#!/bin/bash
# The guest's half of prove-in-qemu.sh: `prepare` runs in a chroot, and `prove` once the guest has booted.
set -uo pipefail
export NUMBA_CPU_NAME=generic
installed=/opt/drivetone/current

prepare() {
    set -e
    /srv/install.sh --from /srv/wheels --profile pi4-hat-right
    useradd --create-home --groups audio driver
    runuser -u driver -- /srv/install.sh --user --from /srv/wheels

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
    grep -q "\"attribution\": *\"$1\"" /srv/events
}

journal_is_free_of_emotions() {
    journalctl --no-pager -o cat _SYSTEMD_UNIT=drivetone.service + _SYSTEMD_USER_UNIT=drivetone.service >/srv/journal
    [[ -s /srv/journal ]] && ! grep -qiE 'angry|disgust|fear|happy|neutral|sad|uncertain|scores|sesame' /srv/journal
}

nothing_is_left() {
    ! id drivetone 2>/dev/null && shows LoadState not-found &&
        [[ -z $(find /etc /opt /usr/local /var/lib /var/cache -name 'drivetone*' ! -path '/etc/systemd/user/*') ]]
}

prove() {
    export PATH=/usr/local/bin:$PATH
    failed=''
    systemctl --version | head -1
    check 'ready at boot' eventually shows ActiveState active
    check 'the first start compiled nothing' not compiled
    check 'verify is clean' test -z "$(systemd-analyze verify --man=no drivetone.service 2>&1)"
    systemd-analyze security drivetone | tail -1
    check 'exposure is 2.5 or less' test "$(systemd-analyze security --threshold 25 drivetone >/dev/null; echo $?)" = 0
    check 'the sandbox is on' grep -q '^Seccomp:.2' "/proc/$(systemctl show drivetone --value -p MainPID)/status"

    # The profile names the wrong side, so the driver is heard only if the calibration is used.
    check 'calibrate hears the driver' while_playing /srv/driver.wav drivetone calibrate
    check 'the service uses the calibration' grep -q calibrat <(journalctl -o cat _SYSTEMD_UNIT=drivetone.service)
    check "the driver's emotions reach the broker" while_playing /srv/driver.wav hears driver
    check 'another user shares the card' as_driver arecord --quiet -D cabin -f cd -d 1 /dev/null
    check 'the watchdog was fed' shows NRestarts 0

    # With some kernels missing from the cache, the next start must compile inside the sandbox.
    find /var/cache/drivetone -name 'channels.*' -delete
    systemctl kill --signal STOP drivetone
    check 'the watchdog restarts a frozen daemon' eventually shows NRestarts 1
    check 'ready again' eventually shows ActiveState active
    check 'the JIT compiles in the sandbox' compiled

    check 'the install script runs again' /srv/install.sh --from /srv/wheels --profile pi5-hat-left
    check 'it keeps the edited configuration' grep -q 'device: cabin' /etc/drivetone/config.yaml
    check 'it leaves the service ready' shows ActiveState active
    systemctl stop drivetone
    check 'the service stops cleanly' shows Result success
    check 'doctor passes' while_playing /srv/driver.wav drivetone doctor
    check 'uninstall' $installed/share/drivetone/systemd/install.sh --uninstall --purge
    check 'nothing is left' nothing_is_left

    loginctl enable-linger driver
    check 'the user unit is ready' eventually as_driver systemctl --user --quiet is-active drivetone 2>/dev/null
    check 'emotions reach the broker through PipeWire' while_playing /srv/driver.wav hears unverified
    check 'PipeWire has it as a client' grep -qi python <(as_driver pw-cli ls Node)
    check 'no emotion or password is in the journal' journal_is_free_of_emotions
    journalctl --no-pager -o short-monotonic -u drivetone | cut -c-220
    journalctl --no-pager -o short-monotonic _SYSTEMD_USER_UNIT=drivetone.service | cut -c-220
    [[ $failed ]] || echo PROVED
}

"$1"
