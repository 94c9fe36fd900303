import { useEvents } from "wakeloop-browser/react";

export function Wakes({ token, entity }: { token: string; entity: string }) {
  const { status, events, error } = useEvents({ url: "/wakeloop", token, entity });
  return (
    <>
      <p>{error?.message ?? status}</p>
      <ul>{events.map((it) => it.type === "wake_finished" && <li key={it.serial}>{it.record.entry}</li>)}</ul>
    </>
  );
}
