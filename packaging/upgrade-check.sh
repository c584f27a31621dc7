# shellcheck shell=sh
# The build puts this in the scripts of both packages.

# The service's own user, variables and command line, drop-ins included, with `check` for `run`.
print_check_unit() {
    printf '[Service]\nType=oneshot\nStandardOutput=file:%s\nStandardError=inherit\n' "$1"
    systemctl cat davit.service | sed -e :more -e '/\\$/{N;s/\\\n/ /;bmore' -e '}' |
        sed -E 's/^\s+//; s/^(\w+)\s*=\s*/\1=/; s/^(ExecStart=\S*davit)\s+run\b/\1 check/' |
        grep -E '^(User|\w*Groups?|Environment\w*|WorkingDirectory|(State|Cache)Directory\w*|ExecStart)='
}

# $1 is the command that finishes an upgrade which was refused.
check_or_exit() {
    unit=/run/systemd/system/davit-upgrade-check.service
    log=$(mktemp -p /run)
    trap 'rm -f "$unit" "$log"; systemctl reset-failed "${unit##*/}" 2>/dev/null || true' EXIT
    (umask 077 && print_check_unit "$log" >"$unit")
    if grep '^ExecStart=.' "$unit" | grep -qv '^ExecStart=\S*davit check'; then
        echo "davit: the service has a command of your own, which cannot be checked, so the old" \
            "davit runs on. Run \`davit check\` with its options, and then restart it." >&2
        exit 0
    fi
    systemctl --system daemon-reload
    if ! systemctl start "${unit##*/}" 2>/dev/null; then
        cat "$log" >&2
        echo "davit: the new version refuses the service's config, so the old davit runs on, but" \
            "would not start again. See /usr/share/doc/davit/CHANGELOG.md, mend the config or" \
            "/etc/default/davit, and then run \`$1\`." >&2
        exit 1
    fi
}
