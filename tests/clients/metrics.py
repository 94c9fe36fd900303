"""Scrapes URL with TOKEN, parses the page strictly, and prints each agent's count of wakes as JSON."""

import json
import sys
import urllib.request
from collections import Counter

from prometheus_client.openmetrics.parser import text_string_to_metric_families

url, token = sys.argv[1:]
request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
    assert response.headers.get_content_type() == "application/openmetrics-text"
    families = {family.name: family for family in text_string_to_metric_families(response.read().decode())}

assert families["wakeloop_wake_lateness_seconds"].type == "histogram"
assert families["wakeloop_overdue_loops"].type == "gauge"
assert families["wakeloop_tokens"].type == "counter"
for family in families.values():
    assert family.documentation, family.name
    assert all("agent" in sample.labels for sample in family.samples), family.name

wakes: Counter[str] = Counter()
for sample in families["wakeloop_wakes"].samples:
    wakes[sample.labels["agent"]] += int(sample.value)
print(json.dumps(wakes))
