#!/bin/bash
# Installs, upgrades or removes the drivetone service. docs/install.md is the tutorial.
set -euo pipefail
umask 022

usage() {
    cat <<'END'
usage: install.sh [--user] [--profile NAME] [--from SOURCE] [--tflite] [--python PROGRAM] [--no-start]
       install.sh [--user] --uninstall [--purge]

  --profile NAME    start from firmware_config/profiles/NAME.yaml; an edited configuration is never replaced
  --from SOURCE     a checkout, a wheel, or a folder of wheels (offline); by default the checkout around this script
  --tflite          add the TFLite runtime
  --python PROGRAM  Python 3.10 or later (default python3)
  --user            a service in your own session, for PipeWire, instead of a system service
  --no-start        enable the service, but leave starting or restarting it to the next boot
  --uninstall       remove the program and the unit; with --purge also the configuration, state and account
  --root DIR        rehearse under DIR, making no account and starting nothing
END
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

read_arguments() {
    profile='' source='' extras='' python=python3 scope=--system start=yes action=install purge='' root=''
    while (($#)); do
        case $1 in --profile | --from | --python | --root) [[ ${2-} ]] || fail "$1 needs a value" ;; esac
        case $1 in
            --profile) profile=$2 && shift ;;
            --from) source=$(realpath -m -- "$2") && shift ;;
            --python) python=$2 && shift ;;
            --root) root=$(realpath -m -- "$2") && shift ;;
            --tflite) extras='[tflite]' ;;
            --user) scope=--user ;;
            --no-start) start='' ;;
            --uninstall) action=uninstall ;;
            --purge) purge=yes ;;
            -h | --help) usage && exit ;;
            *) fail "unknown argument $1; see --help" ;;
        esac
        shift
    done
    [[ -z $purge || $action == uninstall ]] || fail "--purge goes with --uninstall"
}

# The units name the same folders.
choose_layout() {
    if [[ $scope == --user ]]; then
        local home=$root$HOME
        prefix=$home/.local/share/drivetone launcher=$home/.local/bin/drivetone settings=$home/.config/drivetone
        state=$home/.local/state/drivetone cache=$home/.cache/drivetone units=$home/.config/systemd/user
        unit_source=user/drivetone.service target=default.target account=''
    else
        prefix=$root/opt/drivetone launcher=$root/usr/local/bin/drivetone settings=$root/etc/drivetone
        state=$root/var/lib/drivetone cache=$root/var/cache/drivetone units=$root/etc/systemd/system
        unit_source=drivetone.service target=multi-user.target account=drivetone
    fi
    config=$settings/config.yaml
    [[ -z $root ]] || account='' scope=''
    [[ -z $account ]] || ((EUID == 0)) || fail "a system service needs root; run this with sudo, or add --user"
    [[ $scope != --user ]] || ((EUID)) || fail "--user installs into your own session; run it without sudo"
}

# False in a chroot or an image build.
manager_is_running() { [[ $scope ]] && systemctl "$scope" show --property Version >/dev/null 2>&1 && ! in_chroot; }
in_chroot() { systemd-detect-virt --quiet --chroot 2>/dev/null; }

as_service() {
    if [[ $account ]]; then setpriv --reuid "$account" --regid "$account" --groups audio "$@"; else "$@"; fi
}

# Each release has a folder of its own, so that a failed upgrade leaves the running one whole.
build_release() {
    local wheels=() name
    [[ $source ]] || source=$(realpath "$(dirname "$0")/..")
    if [[ -f $source/../../.complete ]]; then # this is the installed copy of the script
        [[ -z $extras ]] || fail "--tflite needs --from"
        release=$(realpath "$source/../..")
        return
    elif [[ -f $source/pyproject.toml ]]; then
        requirement=("$source$extras")
    elif [[ -f $source && $source == *.whl ]]; then
        requirement=("$source$extras") wheels=("$source")
    elif compgen -G "$source/drivetone-*.whl" >/dev/null; then
        requirement=(--no-index --find-links "$source" "drivetone$extras") wheels=("$source"/*.whl)
    else
        fail "$source is not a checkout, a wheel or a folder with drivetone's wheel; name one with --from"
    fi
    "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null ||
        fail "$python is not Python 3.10 or later with venv; install python3-venv, or name another with --python"

    name=$(date +%s)
    ((${#wheels[@]} == 0)) || name=$({ cat "${wheels[@]}" && "$python" -V && echo "$extras"; } | sha256sum | cut -c-12)
    release=$prefix/release-$name
    [[ ! -f $release/.complete ]] || return 0
    trap '[[ $release -ef $prefix/current ]] || rm -rf "$release"' EXIT
    echo "Installing into $release"
    "$python" -m venv --clear "$release"
    "$release/bin/python" -m pip install --quiet --disable-pip-version-check "${requirement[@]}" ||
        fail "pip could not install drivetone, for the reason above; the service is as it was"
    touch "$release/.complete"
}

is_unedited() {
    local shipped
    for shipped in "$prefix"/release-*/share/drivetone/firmware_config/profiles/*.yaml; do
        ! cmp -s "$shipped" "$config" || return 0
    done
    return 1
}

choose_config() {
    local profiles=$release/share/drivetone/firmware_config/profiles
    wanted=$profiles/${profile:-default}.yaml
    [[ -f $wanted ]] || fail "there is no profile $profile; choose from: $(basename -s .yaml "$profiles"/* | xargs)"
    chosen=$config
    if [[ ! -e $config ]] || { [[ $profile ]] && is_unedited; }; then chosen=$wanted; fi
}

make_folders() {
    if [[ $account ]]; then
        id "$account" >/dev/null 2>&1 ||
            useradd --system --user-group --home-dir "$state" --shell /usr/sbin/nologin "$account"
    fi
    mkdir -p "$settings" "$units/$target.wants" "$(dirname "$launcher")" "$state" "$cache"
    chmod 700 "$state" "$cache"
    [[ -z $account ]] || chown -hR "$account:" "$state" "$cache"
}

# As the service's user and into its cache, so that the first start compiles nothing.
warm_up() {
    echo "Checking the configuration and compiling for this processor"
    as_service env --chdir / HOME="$state" NUMBA_CACHE_DIR="$cache" \
        "$release/bin/python" -m drivetone.cli.prepare "$chosen" ||
        fail "the service is as it was; mend the fault above and run this again"
}

# Standard input to a file with a mode, whole or not at all.
put() { cat >"$2.part" && chmod "$1" "$2.part" && sync "$2.part" && mv -fT "$2.part" "$2"; }

switch_over() {
    local shipped=$release/share/drivetone/systemd values
    if [[ $chosen != "$config" ]]; then
        put 644 "$config" <"$chosen"
    elif [[ $profile ]]; then
        put 644 "$config.new" <"$wanted"
        echo "Kept your edited $config; the profile is beside it as config.yaml.new"
    fi
    printf -v values 'program=%q config=%q state=%q cache=%q account=%q scope=%q' \
        "$prefix/current/bin/drivetone" "$config" "$state" "$cache" "$account" "$scope"
    VALUES=$values awk '/^program=/ { $0 = ENVIRON["VALUES"] } 1' "$shipped/launcher.sh" | put 755 "$launcher"
    put 644 "$units/drivetone.service" <"$shipped/$unit_source"
    ln -sfn ../drivetone.service "$units/$target.wants/drivetone.service"
    sync --file-system "$release" "$cache"
    ln -sfn "$(basename "$release")" "$prefix/current"
}

launcher_is_ours() { grep -qs '^# install.sh fills these in' "$launcher"; }

install() {
    [[ ! -e $launcher ]] || launcher_is_ours || fail "$launcher is another installation's; pip uninstall it, or move it"
    build_release
    choose_config
    make_folders
    warm_up
    switch_over
    if manager_is_running; then
        systemctl "$scope" daemon-reload
        [[ $start ]] || { echo "Installed. Start it with: systemctl $scope restart drivetone" && return; }
        systemctl "$scope" restart drivetone || fail "the service did not start; see journalctl $scope -u drivetone"
    fi
    # Only now does nothing run from an older release.
    find "$prefix" -maxdepth 1 -name 'release-*' ! -samefile "$release" -exec rm -rf {} +
    find "$cache" -mindepth 1 -maxdepth 1 ! -newer "$release/pyvenv.cfg" -exec rm -rf {} +
    echo "Installed, with $config. Next: ${account:+sudo }drivetone doctor, then ${account:+sudo }drivetone calibrate"
}

uninstall() {
    if manager_is_running && [[ -f $units/drivetone.service ]]; then systemctl "$scope" stop drivetone; fi
    if launcher_is_ours; then rm "$launcher"; fi
    rm -rf "$units/drivetone.service" "$units/$target.wants/drivetone.service" "$prefix" "$cache"
    if [[ $purge ]]; then
        rm -rf "$settings" "$state" "$units/drivetone.service.d"
        if [[ $account ]] && id "$account" >/dev/null 2>&1; then userdel "$account"; fi
        echo "Removed drivetone, its configuration and its state"
    else
        echo "Removed drivetone. Kept $settings and $state; --uninstall --purge removes those too"
    fi
    if manager_is_running; then systemctl "$scope" daemon-reload; fi
}

read_arguments "$@"
choose_layout
"$action"
