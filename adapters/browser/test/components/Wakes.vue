<script setup lang="ts">
import { useEvents } from "wakeloop-browser/vue";

const props = defineProps<{ token: string; entity: string }>();
const stream = useEvents(() => ({ url: "/wakeloop", token: props.token, entity: props.entity }));
</script>

<template>
  <p>{{ stream.error?.message ?? stream.status }}</p>
  <ul>
    <template v-for="it in stream.events" :key="it.serial">
      <li v-if="it.type === 'wake_finished'">{{ it.record.entry }}</li>
    </template>
  </ul>
</template>
