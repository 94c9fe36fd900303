// One process, so that the browser and the binary start once.
import "./stream.js";
import "./refusals.js";
import "./bindings.js";
import "./example.js";
