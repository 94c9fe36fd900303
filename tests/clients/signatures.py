"""Signs or verifies a webhook with the official library of Standard Webhooks.

signatures.py sign SECRET BODY            prints the headers
signatures.py verify SECRET BODY HEADERS  prints the payload, or fails
"""

import json
import sys
from datetime import UTC, datetime

from standardwebhooks import Webhook


def sign(webhook: Webhook, body: str) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "webhook-id": "msg_1",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": webhook.sign("msg_1", now, body),
    }


if __name__ == "__main__":
    command, secret, body, *headers = sys.argv[1:]
    webhook = Webhook(secret)
    result = sign(webhook, body) if command == "sign" else webhook.verify(body, json.loads(headers[0]))
    print(json.dumps(result))
