export { default } from "../../../hooks/wakeloop.js";
