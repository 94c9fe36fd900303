export { default } from "../../../tools/send.js";
