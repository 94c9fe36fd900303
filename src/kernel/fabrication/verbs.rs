//! The verbs that claim an action.

use super::words::List;

/// Verbs that mean about the same, and the words in the name of a tool that would do it.
pub(super) struct Family {
    pub(super) verbs: List,
    pub(super) tools: List,
    /// Whether the verbs can only mean an effect on the world. One can "update" or "create" in the answer itself.
    pub(super) outward: bool,
}

const fn family(outward: bool, verbs: &'static str, tools: &'static str) -> Family {
    Family { verbs: List::of(verbs), tools: List::of(tools), outward }
}

pub(super) static FAMILIES: [Family; 14] = [
    family(
        true,
        "sent emailed posted notified messaged paged alerted texted replied forwarded commented pinged \
         escalated informed contacted invited announced tweeted reminded published",
        "send email mail post notify message page alert sms text reply forward comment slack escalate invite \
         publish ask remind tell announce",
    ),
    family(
        true,
        "restarted rebooted redeployed reran retriggered",
        "restart reboot redeploy rerun retry rollout",
    ),
    family(
        true,
        "deployed rolled reverted merged pushed committed promoted scaled installed uploaded migrated",
        "deploy rollback roll revert merge push commit publish release promote scale install upload migrate",
    ),
    family(
        true,
        "refunded paid charged transferred credited reimbursed",
        "refund pay payment charge transfer credit payout",
    ),
    family(
        true,
        "booked scheduled rescheduled reserved ordered reordered purchased placed bought",
        "book schedule reschedule reserve order reorder purchase buy place event calendar create",
    ),
    family(
        true,
        "deleted purged cancelled canceled archived revoked terminated killed wiped unsubscribed",
        "delete purge cancel archive revoke terminate kill remove drop clean cleanup prune stop update",
    ),
    family(
        true,
        "closed acknowledged muted silenced",
        "close acknowledge ack mute silence resolve update set edit transition",
    ),
    family(true, "approved granted assigned reassigned", "approve grant assign review update set edit"),
    family(
        true,
        "blocked banned quarantined isolated",
        "block ban quarantine isolate deny firewall update set",
    ),
    family(
        true,
        "suspended locked unlocked rotated disabled enabled paused reset",
        "suspend lock unlock rotate disable enable pause reset deactivate toggle update set edit",
    ),
    family(true, "filed submitted", "file submit create open report"),
    family(
        false,
        "created opened added logged raised issued",
        "create open add file log new insert issue append",
    ),
    family(
        false,
        "updated changed saved wrote written applied patched increased marked labelled labeled tagged moved \
         renamed resolved turned switched",
        "update change save write apply patch set edit mark label tag move rename resolve put scale turn",
    ),
    family(false, "removed cleared stopped", "remove clear stop delete purge clean prune"),
];

/// Any other verb that opens the name of a tool on offer.
pub(super) static OF_A_TOOL: Family = family(true, "", "");
