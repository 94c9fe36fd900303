<script lang="ts">
  import { eventStore } from "wakeloop-browser/svelte";

  let { token, entity }: { token: string; entity: string } = $props();
  const stream = eventStore(() => ({ url: "/wakeloop", token, entity }));
</script>

<p>{$stream.error?.message ?? $stream.status}</p>
<ul>
  {#each $stream.events as it (it.serial)}
    {#if it.type === "wake_finished"}<li>{it.record.entry}</li>{/if}
  {/each}
</ul>
